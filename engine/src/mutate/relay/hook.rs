//! The part of an app's preStop hook that waits for the relay.

use lifecycle_plan::{
    Action, HookPlan, HttpRequest, OwnHook, Step,
    relay::{Port, Wait},
};
use serde_json::{Value, json};

use crate::k8s::pod::{self, relay::is_wait};

const DEFAULT_SLEEP_SECONDS: u32 = 5;
/// The relay answers at its own timeout, and must be heard before the agent gives up.
const ANSWER_SECONDS: u32 = 2;

/// What the relay is to one container.
pub struct Relayed<'a> {
    pub ports: Vec<&'a Port>,
    pub control_port: u16,
    pub timeout_seconds: u32,
}

impl Relayed<'_> {
    /// The wait follows the first sleep, so it comes before the signals and drains that usually follow that.
    pub fn add_to(&self, steps: &mut Vec<Step>) {
        let sleep = steps.iter().position(|step| step.sure_sleep().is_some()).unwrap_or_else(|| {
            let at = steps.iter().take_while(|step| step.action == Action::MarkStopping {}).count();
            steps.insert(at, Step::plain("sleep", Action::Sleep { seconds: DEFAULT_SLEEP_SECONDS }, None));
            at
        });
        let path = Wait { timeout_seconds: self.timeout_seconds, ..Wait::default() }.path();
        let request =
            HttpRequest { https: false, host: None, port: self.control_port, path, headers: Vec::new(), body: None };
        steps.insert(
            sleep + 1,
            Step::plain("relay", Action::HttpGet(request), Some(self.timeout_seconds + ANSWER_SECONDS)),
        );
        for step in steps {
            if let Action::Drain { ports, .. } = &mut step.action {
                // Clients of a headless Service still dial the app's number.
                let more: Vec<_> = self.ports.iter().filter(|it| ports.contains(&it.app)).map(|it| it.relay).collect();
                ports.extend(more);
            }
        }
    }

    /// The same as a request of the kubelet's, if the plan has only the sleep and the wait.
    pub fn without_agent(&self, plan: &HookPlan) -> Option<(Value, Wait)> {
        let [sleep, _] = plan.steps.as_slice() else { return None };
        let seconds = sleep.native_sleep()?;
        let own_sleep_seconds = match plan.own {
            None => None,
            Some(OwnHook::Sleep { seconds }) => Some(seconds),
            Some(_) => return None,
        };
        let most = plan.timeout_seconds.unwrap_or(u32::MAX);
        let sleep_seconds = most.min(seconds);
        let timeout_seconds = self.timeout_seconds.min(most - sleep_seconds);
        let wait = Wait { sleep_seconds, timeout_seconds, own_sleep_seconds };
        Some((json!({"httpGet": {"path": wait.path(), "port": self.control_port}}), wait))
    }
}

/// Whether a preStop handler waits for the relay, in either way.
pub fn waits(handler: &Value) -> bool {
    pod::relay::wait_in(handler).is_some()
        || pod::agent_plan(handler).and_then(Result::ok).is_some_and(|plan| plan.steps.iter().any(is_wait))
}
