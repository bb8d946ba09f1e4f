//! Probes that the agent runs, and the probes that they wrap.

use std::borrow::Cow;

use lifecycle_plan as plan;
use lifecycle_plan::{PlanError, ProbeAction, ProbePlan, RestartGuard};
use serde_json::{Value, json};

use super::{fields::items, probe::ProbeKind};

/// The action of an [`inner_probe`] that has a policy's `checks`: a list of [`plan::Check`]. No Pod has this field.
pub const CHECKS: &str = "checks";

/// Whether a probe with these [`CHECKS`] passes however slowly its app starts.
pub fn checks_only_memory(checks: &Value) -> bool {
    !items(checks).is_empty() && items(checks).iter().all(|check| check["memory"].is_object())
}

#[derive(Clone, Debug, PartialEq)]
pub struct AgentProbe<'a> {
    pub plan: ProbePlan,
    /// The command of a wrapped `exec` probe.
    pub command: &'a [Value],
}

impl<'a> AgentProbe<'a> {
    /// `None` if the kubelet runs this probe itself.
    pub fn of(probe: &'a Value) -> Option<Result<Self, PlanError>> {
        Self::of_exec(&probe["exec"])
    }

    /// Takes the probe's `exec` field.
    pub fn of_exec(exec: &'a Value) -> Option<Result<Self, PlanError>> {
        let [program, verb, Value::String(text), rest @ ..] = items(&exec["command"]) else { return None };
        let command = rest.get(1..).unwrap_or_default();
        (program == plan::PROBE_PATH && verb == "probe").then(|| Ok(Self { plan: plan::decode(text)?, command }))
    }

    /// The wrapped action: its key in a probe, and its fields.
    fn action(&self) -> (&'static str, Value) {
        let port = |number: u16| self.plan.port_name.as_deref().map_or_else(|| json!(number), |name| json!(name));
        let (key, mut action) = match &self.plan.action {
            ProbeAction::Checks(checks) => (CHECKS, json!(checks)),
            ProbeAction::Exec {} => ("exec", json!({"command": self.command})),
            ProbeAction::HttpGet(get) => {
                let headers: Vec<_> =
                    get.headers.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
                let action = json!({
                    "host": get.host,
                    "port": port(get.port),
                    "path": Some(&get.path).filter(|path| !path.is_empty()),
                    "scheme": if get.https { "HTTPS" } else { "HTTP" },
                    "httpHeaders": Some(headers).filter(|headers| !headers.is_empty()),
                });
                ("httpGet", action)
            }
            ProbeAction::TcpSocket { host, port: number } => {
                ("tcpSocket", json!({"host": host, "port": port(*number)}))
            }
            ProbeAction::Grpc { port, service } => ("grpc", json!({"port": port, "service": service})),
        };
        if let Value::Object(fields) = &mut action {
            fields.retain(|_, field| !field.is_null());
        }
        (key, action)
    }
}

/// Whether the probe runs the agent, even with a plan that this version cannot read.
pub fn calls_agent(probe: &Value) -> bool {
    probe["exec"]["command"][0] == plan::PROBE_PATH
}

/// The probe with the action and the timeout that the agent uses. Any other probe is returned as it is.
pub fn inner_probe(probe: &Value) -> Cow<'_, Value> {
    let (Some(Ok(wrapped)), Some(fields)) = (AgentProbe::of(probe), probe.as_object()) else {
        return Cow::Borrowed(probe);
    };
    let (mut inner, (key, action)) = (fields.clone(), wrapped.action());
    inner.shift_remove("exec");
    inner.insert(key.to_owned(), action);
    inner.insert("timeoutSeconds".to_owned(), wrapped.plan.timeout_seconds.into());
    Cow::Owned(inner.into())
}

/// What guards the container's liveness probe. Only a container that has a guard obeys a pause.
pub fn restart_guard(container: &Value) -> Option<RestartGuard> {
    AgentProbe::of(ProbeKind::Liveness.of(container)?)?.ok()?.plan.restarts
}
