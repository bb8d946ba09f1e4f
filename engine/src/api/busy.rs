//! How to tell that a container is in the middle of a task.

use std::collections::BTreeMap;

use lifecycle_plan::check::Port;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    check::ProbeCheck,
    validation::{MAX_SECONDS, cel},
};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    cel("!(has(self.checks) && has(self.gauge))", "set checks or gauge, not both"),
    cel("!(has(self.port) && has(self.gauge))", "port is only for checks: the gauge's port belongs in gauge.port"),
]))]
pub struct Busy {
    /// The container is busy while all of these checks pass. An agent process in the container runs them. [] disables
    /// the busy of a policy with lower precedence.
    #[schemars(length(max = 4))]
    pub checks: Option<Vec<ProbeCheck>>,
    /// The container is busy while this metric of the app is above 0. A higher value is busier.
    pub gauge: Option<BusyGauge>,
    /// The port on which the agent serves the result of the checks. A number that the Pod declares is skipped. Default:
    /// 15870.
    #[schemars(range(min = 1024, max = 65000))]
    pub port: Option<u16>,
    /// Number of seconds between two runs of the checks, and between two requests from the operator. Default: 10.
    #[schemars(range(min = 1, max = 3600))]
    pub period_seconds: Option<u32>,
    /// An eviction of the Pod is refused while the container is busy, for at most this time after the first attempt. The
    /// Pod then gets its whole grace period, even if the eviction asks for less. This needs the chart value
    /// evictions.enabled, and a change also applies to running Pods. Default: 0.
    #[schemars(range(max = MAX_SECONDS))]
    pub hold_eviction_seconds: Option<u32>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct BusyGauge {
    /// A number, or the name of one of the container's ports. It must serve plain HTTP on the Pod's IP address.
    pub port: Port,
    /// The URL path of a page in Prometheus's text format. Default: /metrics.
    #[schemars(length(max = 256), pattern("^/[-A-Za-z0-9._~%!&'()*+,;=:@/?]*$"))]
    pub path: Option<String>,
    /// The metric's name. The values of its series are added up.
    #[schemars(length(max = 256), pattern("^[a-zA-Z_:][a-zA-Z0-9_:]*$"))]
    pub name: String,
    /// Only the series that have these labels are counted. Default: all series.
    #[schemars(extend("maxProperties" = 4, "additionalProperties" = {"type": "string", "maxLength": 128}))]
    pub labels: Option<BTreeMap<String, String>>,
}

impl Busy {
    pub fn port(&self) -> u16 {
        self.port.unwrap_or(15_870)
    }

    pub fn period(&self) -> u32 {
        self.period_seconds.unwrap_or(10)
    }

    pub fn hold_seconds(&self) -> u32 {
        self.hold_eviction_seconds.unwrap_or(0)
    }

    /// Each field comes from this one if it is set. `checks` and `gauge` count as one field.
    #[must_use]
    pub fn over(&self, weaker: Self) -> Self {
        let (checks, gauge) = match (&self.checks, &self.gauge) {
            (None, None) => (weaker.checks, weaker.gauge),
            (checks, gauge) => (checks.clone(), gauge.clone()),
        };
        Self {
            checks,
            gauge,
            port: self.port.or(weaker.port),
            period_seconds: self.period_seconds.or(weaker.period_seconds),
            hold_eviction_seconds: self.hold_eviction_seconds.or(weaker.hold_eviction_seconds),
        }
    }
}
