//! Where a database server is, as a policy gives it and as a plan holds it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    address::{Port, PortNames, UnknownPort, given_host},
    host,
};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Database {
    /// The host name or IP address to connect to. Default: this Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = host::only_a_host)]
    pub host: Option<String>,
    /// A number, or the name of one of the container's ports. Default: the server's usual port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<Port>,
}

/// A [`Database`] in a plan.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Endpoint {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    pub port: u16,
}

impl Database {
    pub(super) fn planned(&self, usual_port: u16, names: PortNames<'_>) -> Result<Endpoint, UnknownPort> {
        let port = self.port.as_ref().map_or(Ok(usual_port), |port| port.number(names))?;
        Ok(Endpoint { host: given_host(self.host.as_deref()), port })
    }
}
