//! The Events about an eviction.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Resource;
use lifecycle_engine::{base::moment::Moment, rules::replace_first::Obstacle};

use super::decide::Reason;
use crate::{
    cluster::Pod,
    runtime::events::{self, EventType, Events},
};

/// In the refusal for a busy Pod, which the operator's own evictions get too.
pub const IS_BUSY: &str = "is busy, so its eviction waits";

pub enum Notice<'a> {
    LeftOut(&'a Obstacle),
    Replacing(Moment),
    /// With the API server's reason.
    NotCreated(&'a str),
    Replaced,
    /// With the API server's reason.
    Blocked(&'a str),
    TimedOut {
        is_evicted: bool,
    },
    Returned(Reason),
    Held(Moment),
    HoldTimedOut,
}

impl Notice<'_> {
    /// The workload gets the Event too, since it outlives the Pod.
    pub fn publish(&self, events: &Events, pod: &Pod, workload: Option<&OwnerReference>) {
        let (event_type, reason) = match self {
            Self::LeftOut(_) => (EventType::Warning, "NotReplacedFirst"),
            Self::Replacing(_) => (EventType::Normal, "ReplacingPod"),
            Self::NotCreated(_) => (EventType::Warning, "ReplacementRefused"),
            Self::Replaced => (EventType::Normal, "PodReplaced"),
            Self::Blocked(_) => (EventType::Warning, "EvictionBlocked"),
            Self::TimedOut { .. } => (EventType::Warning, "ReplaceTimedOut"),
            Self::Returned(_) => (EventType::Normal, "PodReturned"),
            Self::Held(_) => (EventType::Normal, "EvictionHeld"),
            Self::HoldTimedOut => (EventType::Warning, "EvictionHoldTimedOut"),
        };
        let workload = workload.map(|owner| events::reference(owner, pod.namespace()));
        for regarding in workload.into_iter().chain([pod.object_ref(&())]) {
            events.publish_as(regarding, event_type, reason, &self.text(pod));
        }
    }

    pub fn text(&self, pod: &Pod) -> String {
        let (name, workload) = (pod.name(), pod.workload());
        match self {
            Self::LeftOut(obstacle) => format!("Pod {name} may be evicted before it is replaced: {obstacle}."),
            Self::Replacing(deadline) => format!(
                "Pod {name} is replaced before it is evicted. It goes when its replacement is Ready, or can be evicted \
                 after {deadline}."
            ),
            Self::NotCreated(why) => format!("The replacement of Pod {name} cannot be created: {why}"),
            Self::Replaced => format!("{workload} has enough other Pods Ready, so Pod {name} can be evicted."),
            Self::Blocked(why) => format!("The eviction of Pod {name} waits no longer, but is refused: {why}"),
            Self::TimedOut { is_evicted } => format!(
                "The replacement of Pod {name} was not Ready within termination.replaceTimeoutSeconds, so {}. To see \
                 why, run: kubectl lifecycle explain -n {} deploy/{}",
                if *is_evicted {
                    "the Pod is evicted without it, since that has happened before"
                } else {
                    "the next eviction goes ahead without it"
                },
                pod.namespace(),
                workload.name
            ),
            Self::Held(deadline) => {
                format!("Pod {name} {IS_BUSY} until it is idle, or until {deadline} at the latest.")
            }
            Self::HoldTimedOut => format!(
                "Pod {name} is still busy after busy.holdEvictionSeconds, so it can be evicted. It gets its whole grace \
                 period."
            ),
            Self::Returned(reason) => format!(
                "Pod {name} no longer waits for a replacement, because {}.",
                match reason {
                    Reason::NotEvicted => "it was not evicted in time",
                    Reason::NoPolicy => "eviction: ReplaceFirst no longer applies to it",
                    Reason::NotWanted => "it no longer needs one",
                    Reason::NoRoom => "maxSurge allows no more Pods",
                }
            ),
        }
    }
}

/// The refusal for a Pod whose replacement cannot begin yet. It is no Event, since the evictor gets it at every attempt.
pub fn no_room(pod: &Pod) -> String {
    format!(
        "Pod {} is replaced before it is evicted, but {} already has as many extra Pods as its maxSurge allows. Try again \
         later.",
        pod.name(),
        pod.workload()
    )
}
