//! What hooks, waits and probes can do, in the Pod spec's own shapes.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{MAX_SECONDS, cel};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Port {
    Number(u16),
    Name(String),
}

impl JsonSchema for Port {
    fn schema_name() -> Cow<'static, str> {
        "Port".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true, "minimum": 1, "maximum": 65535, "pattern": "^[-0-9]*[a-z][-a-z0-9]*$"})
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Exec {
    /// The program and its arguments. No shell is involved.
    #[schemars(length(min = 1))]
    pub command: Vec<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpGet {
    /// A number, or the name of one of the container's ports.
    pub port: Port,
    /// The path, with its query. Default: /.
    pub path: Option<String>,
    /// Default: this Pod.
    pub host: Option<String>,
    /// HTTP (the default) or HTTPS. As with the kubelet, certificates are not verified.
    pub scheme: Option<Scheme>,
    /// Headers to send.
    pub http_headers: Option<Vec<Header>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct HttpPost {
    #[serde(flatten)]
    pub request: HttpGet,
    /// The request's body. Give its Content-Type in httpHeaders.
    pub body: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Scheme {
    Http,
    Https,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Header {
    /// The header's name.
    #[schemars(pattern("^[-A-Za-z0-9]+$"))]
    pub name: String,
    /// The header's value.
    pub value: String,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct TcpSocket {
    /// A number, or the name of one of the container's ports.
    pub port: Port,
    /// Default: this Pod.
    pub host: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Grpc {
    /// A number, or the name of one of the container's ports.
    pub port: Port,
    /// Default: this Pod.
    pub host: Option<String>,
    /// The service to ask about. Default: the whole server.
    pub service: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Dns {
    /// The name, looked up with the Pod's search domains.
    #[schemars(length(min = 1))]
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Sleep {
    /// How long. 0 removes a weaker policy's sleep of the same name.
    #[schemars(range(max = MAX_SECONDS))]
    pub seconds: u32,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [cel(
    "!has(self.quietSeconds) || (has(self.until) && self.until == 'Idle')",
    "quietSeconds needs `until: Idle`: add that, or remove quietSeconds",
)]))]
pub struct Drain {
    /// The ports to watch, by number or name. Default: the container's declared TCP ports.
    #[schemars(length(min = 1))]
    pub ports: Option<Vec<Port>>,
    /// Closed (the default) waits for every connection to close. Idle also lets go of connections that owe no answer
    /// and have been silent for quietSeconds; it is best effort, and sound only for plain HTTP/1.1.
    pub until: Option<DrainUntil>,
    /// How long a connection must be silent to count as idle. Default: 2.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    pub quiet_seconds: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum DrainUntil {
    Closed,
    Idle,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Signal {
    /// Such as SIGQUIT, SIGHUP or SIGUSR1: any standard signal but SIGKILL and SIGSTOP.
    #[schemars(length(max = 16), extend("x-kubernetes-validations" = [cel(
        "self.matches('^(SIG)?(HUP|INT|QUIT|ILL|TRAP|ABRT|BUS|FPE|USR1|SEGV|USR2|PIPE|ALRM|TERM|CHLD|CONT|TSTP|TTIN|TTOU\
         |URG|XCPU|XFSZ|VTALRM|PROF|WINCH|IO|PWR|SYS)$')",
        "use SIGHUP, SIGQUIT, SIGUSR1 or another standard signal, by name; SIGKILL and SIGSTOP can't reach a \
         container's main process from inside",
    )]))]
    pub name: String,
}

/// The network conditions that hooks and Pods can wait for.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "")]
pub struct Checks {
    /// Until this name resolves.
    pub dns: Option<Dns>,
    /// Until this port accepts a connection.
    pub tcp_socket: Option<TcpSocket>,
    /// Until this request is answered with a status from 200 to 399.
    pub http_get: Option<HttpGet>,
    /// Until this gRPC health service, without TLS, says SERVING.
    pub grpc: Option<Grpc>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check<'a> {
    Dns(&'a Dns),
    TcpSocket(&'a TcpSocket),
    HttpGet(&'a HttpGet),
    Grpc(&'a Grpc),
}

impl Checks {
    pub(super) fn candidates(&self) -> [Option<Check<'_>>; 4] {
        [
            self.dns.as_ref().map(Check::Dns),
            self.tcp_socket.as_ref().map(Check::TcpSocket),
            self.http_get.as_ref().map(Check::HttpGet),
            self.grpc.as_ref().map(Check::Grpc),
        ]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum OnFailure {
    Fail,
    Continue,
}
