//! Grace periods that cover the preStop time that policies add.

use serde_json::Value;

use super::hooks::Timing;
use crate::{
    api::{Action, ExistingProbe, Termination},
    k8s::pod::{self, ProbeKind},
    policy::{MergedContainer, MergedHook},
};

const GRACE: &str = "terminationGracePeriodSeconds";

pub fn pre_stop_seconds(container: &Value) -> u32 {
    pod::HookTime::of(&container["lifecycle"]["preStop"], pod::items(&container["env"])).most
}

/// The time that a preStop hook holds back a restart by a probe. That restart is for a container that does not work, so
/// its task is not waited for.
fn restart_seconds(container: &Value) -> u32 {
    let handler = &container["lifecycle"]["preStop"];
    // Decoding a plan costs more than writing it, and few have this step.
    let may_wait = handler["exec"]["command"][2].as_str().is_some_and(|text| text.contains("waitUntilIdle"));
    let Some(Ok(mut plan)) = may_wait.then(|| pod::agent_plan(handler)).flatten() else {
        return pre_stop_seconds(container);
    };
    plan.steps.retain(|step| !matches!(step.action, lifecycle_plan::Action::WaitUntilIdle(_)));
    pod::HookTime::of_plan(&plan, pod::items(&container["env"])).most
}

/// A container's preStop time before the policies were applied.
#[derive(Clone, Copy)]
pub struct Before {
    stop: u32,
    restart: u32,
}

impl Before {
    pub fn of(container: &Value) -> Self {
        Self { stop: pre_stop_seconds(container), restart: restart_seconds(container) }
    }
}

/// Collects each container's preStop time, then sizes the Pod's grace period.
pub struct Sizing {
    own: u32,
    termination: Termination,
    longest: u32,
    longest_of_ours: u32,
    largest_increase: u32,
    /// The increase that an earlier call in this admission has already made.
    granted: u32,
}

impl Sizing {
    pub fn new(pod: &Value, termination: Termination) -> Self {
        Self {
            own: pod::grace_seconds(pod),
            termination,
            longest: 0,
            longest_of_ours: 0,
            largest_increase: 0,
            granted: 0,
        }
    }

    /// The most that the Pod's grace period can become.
    pub fn ceiling(&self) -> u32 {
        if self.own == 0 { 0 } else { self.limited(self.own, u32::MAX) }
    }

    fn limited(&self, own: u32, need: u32) -> u32 {
        own.max(need.min(self.termination.max_grace_period_seconds.unwrap_or(u32::MAX)))
    }

    pub fn count_settled(&mut self, container: &Value, policy: &MergedHook<'_>, is_relayed: bool) {
        let known = pre_stop_seconds(container);
        let asked = policy.steps.iter().map(|named| match named.action {
            _ if named.step.when.is_some() => u32::MAX,
            Action::Sleep(sleep) => sleep.seconds,
            Action::MarkStopping => 0,
            _ => u32::MAX,
        });
        self.longest = self.longest.max(known);
        self.granted =
            self.granted.max(known.min(asked.fold(if is_relayed { u32::MAX } else { 0 }, u32::saturating_add)));
    }

    /// Counts a container whose preStop took `before`, and sizes its probes' own grace periods, since a probe's kill
    /// runs preStop too.
    pub fn count(&mut self, container: &mut Value, before: Before, timing: Timing, policy: &MergedContainer<'_>) {
        self.longest = self.longest.max(timing.wanted);
        self.largest_increase = self.largest_increase.max(timing.wanted.saturating_sub(before.stop));
        if timing.wanted != before.stop {
            self.longest_of_ours = self.longest_of_ours.max(timing.ours);
        }
        let probes = &policy.probes;
        for (kind, layers) in [(ProbeKind::Liveness, &probes.liveness), (ProbeKind::Startup, &probes.startup)] {
            let key = kind.key();
            let Some(own) = pod::seconds(&container[key][GRACE]) else { continue };
            let after = restart_seconds(container);
            // A value that the policy writes each time has never been raised, even where the hook is already there.
            let is_policys = probes.existing != Some(ExistingProbe::Keep)
                && layers.iter().any(|layer| layer.termination_grace_period_seconds == Some(own));
            let added = match (is_policys, timing.ours == 0 && policy.pre_stop.steps.is_empty()) {
                (true, true) => 0,
                (true, false) => after,
                (false, _) => after.saturating_sub(before.restart),
            };
            let need = own.saturating_add(added);
            if self.limited(own, need) > own {
                container[key][GRACE] = self.limited(own, need).into();
            }
        }
    }

    pub fn apply(self, pod: &mut Value) -> Option<GraceLimit> {
        if self.own == 0 {
            return None;
        }
        let need = match self.termination.shutdown_seconds {
            Some(shutdown) => self.longest.saturating_add(shutdown),
            None => {
                self.own.saturating_add(self.largest_increase.saturating_sub(self.granted)).max(self.longest_of_ours)
            }
        };
        let grace = self.limited(self.own, need);
        if grace > self.own {
            pod["spec"][GRACE] = grace.into();
        }
        self.termination.max_grace_period_seconds.map(|limit| GraceLimit {
            limit,
            own: self.own,
            pre_stop: self.longest,
            after_sigterm: need.saturating_sub(self.longest),
        })
    }
}

/// The arithmetic behind `maxGracePeriodSeconds`, in seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GraceLimit {
    pub limit: u32,
    /// The grace period that the Pod came with.
    pub own: u32,
    pub pre_stop: u32,
    pub after_sigterm: u32,
}
