//! The Events about a replacement.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Resource;
use lifecycle_engine::{eviction::Obstacle, moment::Moment};

use super::{decide::Reason, member::Member};
use crate::shared::events::{self, EventType, Events};

pub enum Notice<'a> {
    LeftOut(&'a Obstacle),
    Replacing(Moment),
    Replaced,
    /// With the API server's reason.
    Blocked(&'a str),
    TimedOut,
    Returned(Reason),
}

impl Notice<'_> {
    /// The workload gets the Event too, since it outlives the Pod.
    pub fn publish(&self, events: &Events, pod: &Member, workload: Option<&OwnerReference>) {
        let (event_type, reason) = match self {
            Self::LeftOut(_) => (EventType::Warning, "NotReplacedFirst"),
            Self::Replacing(_) => (EventType::Normal, "ReplacingPod"),
            Self::Replaced => (EventType::Normal, "PodReplaced"),
            Self::Blocked(_) => (EventType::Warning, "EvictionBlocked"),
            Self::TimedOut => (EventType::Warning, "ReplaceTimedOut"),
            Self::Returned(_) => (EventType::Normal, "PodReturned"),
        };
        let workload = workload.map(|owner| events::reference(owner, pod.namespace()));
        for regarding in workload.into_iter().chain([pod.object_ref(&())]) {
            events.publish(regarding, event_type, reason, &self.text(pod));
        }
    }

    pub fn text(&self, pod: &Member) -> String {
        let (name, workload) = (pod.name(), pod.workload());
        match self {
            Self::LeftOut(obstacle) => format!("Pod {name} may be evicted before it is replaced: {obstacle}."),
            Self::Replacing(deadline) => format!(
                "Pod {name} is replaced before it is evicted. It goes when {workload} has all its other Pods Ready, or \
                 can be evicted after {deadline}."
            ),
            Self::Replaced => format!("{workload} has all its other Pods Ready, so Pod {name} can be evicted."),
            Self::Blocked(why) => format!("Pod {name} has been replaced, but its eviction is refused: {why}"),
            Self::TimedOut => format!(
                "The replacement of Pod {name} was not Ready within termination.replaceTimeoutSeconds, so the next \
                 eviction goes ahead without it. To see why, run: kubectl lifecycle explain -n {} deploy/{}",
                pod.namespace(),
                workload.name
            ),
            Self::Returned(reason) => format!(
                "Pod {name} is back in its ReplicaSet, which deletes any Pod that it has too many, because {}.",
                match reason {
                    Reason::NotEvicted => "it was not evicted in time",
                    Reason::NoPolicy => "eviction: ReplaceFirst no longer applies to it",
                    Reason::NotWanted => "it no longer needs a replacement",
                }
            ),
        }
    }
}
