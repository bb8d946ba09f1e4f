//! The kinds of check: what `init.waitFor` and a hook's `waitFor` step can wait for.
//!
//! This file is the only definition of a kind. The CRD, its validation, mutation, the rules and `explain` all follow
//! from it. To add one, add its row and its struct here, and its code to the agent's `net/wait.rs`. The compiler then
//! names each `match` that needs an arm.

mod address;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::address::given_host;
pub use self::address::{Header, HttpGet, Port, PortNames, Scheme, UnknownPort, address};
use crate::plan::HttpRequest;

/// Each row has a kind's key in JSON, its field and type in a policy, and what a plan holds for it.
macro_rules! kinds {
    ($($(#[$doc:meta])* $key:literal, $field:ident: $kind:ident => $planned:tt)*) => {
        /// The fields of a policy that hold a check. Exactly one must be set.
        #[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
        #[schemars(description = "")]
        pub struct Checks {
            $($(#[$doc])* #[serde(rename = $key, skip_serializing_if = "Option::is_none")] pub $field: Option<$kind>,)*
        }

        /// A check as a policy gives it.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Check<'a> {
            $($kind(&'a $kind),)*
        }

        /// A check as the agent runs it. An absent host is this Pod: loopback, then its IP.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all_fields = "camelCase")]
        pub enum PlannedCheck {
            $(#[serde(rename = $key)] $kind $planned,)*
        }

        impl Checks {
            pub const KEYS: &[&str] = &[$($key),*];

            /// The checks that are set.
            pub fn given(&self) -> impl Iterator<Item = Check<'_>> {
                [$(self.$field.as_ref().map(Check::$kind)),*].into_iter().flatten()
            }
        }

        impl PlannedCheck {
            pub fn key(&self) -> &'static str {
                match self {
                    $(Self::$kind { .. } => $key,)*
                }
            }
        }
    };
}

kinds! {
    /// Wait until this name resolves.
    "dns", dns: Dns => { name: String }

    /// Wait until this port accepts a connection.
    "tcpSocket", tcp_socket: TcpSocket => {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        host: Option<String>,
        port: u16,
    }

    /// Wait until this request returns a status code from 200 to 399.
    "httpGet", http_get: HttpGet => (HttpRequest)

    /// Wait until this gRPC health service returns SERVING. TLS is not used.
    "grpc", grpc: Grpc => {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        host: Option<String>,
        port: u16,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        service: Option<String>,
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct TcpSocket {
    /// A number, or the name of one of the container's ports.
    pub port: Port,
    /// The host name or IP address to connect to. Default: this Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Grpc {
    /// A number, or the name of one of the container's ports.
    pub port: Port,
    /// The host name or IP address to connect to. Default: this Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The name of the service to check. Default: the whole server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Dns {
    /// The DNS name. It is resolved using the Pod's search domains.
    #[schemars(length(min = 1))]
    pub name: String,
}

/// What must exist for a check to pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject<'a> {
    /// A DNS record of this name.
    Name(&'a str),
    /// A server on this host, or in this Pod if there is none.
    Server(Option<&'a str>),
}

impl Check<'_> {
    pub fn planned(self, names: PortNames<'_>) -> Result<PlannedCheck, UnknownPort> {
        Ok(match self {
            Self::Dns(Dns { name }) => PlannedCheck::Dns { name: name.clone() },
            Self::TcpSocket(TcpSocket { host, port }) => {
                PlannedCheck::TcpSocket { host: given_host(host.as_deref()), port: port.number(names)? }
            }
            Self::HttpGet(get) => PlannedCheck::HttpGet(get.planned(names)?),
            Self::Grpc(Grpc { host, port, service }) => PlannedCheck::Grpc {
                host: given_host(host.as_deref()),
                port: port.number(names)?,
                service: service.clone(),
            },
        })
    }
}

impl PlannedCheck {
    pub fn subject(&self) -> Subject<'_> {
        match self {
            Self::Dns { name } => Subject::Name(name),
            Self::TcpSocket { host, .. } | Self::Grpc { host, .. } | Self::HttpGet(HttpRequest { host, .. }) => {
                Subject::Server(host.as_deref())
            }
        }
    }

    /// The check after `expand` has replaced the variables in it.
    #[must_use]
    pub fn expanded(&self, expand: fn(&str) -> String) -> Self {
        let optional = |text: &Option<String>| text.as_deref().map(expand);
        match self {
            Self::Dns { name } => Self::Dns { name: expand(name) },
            Self::TcpSocket { host, port } => Self::TcpSocket { host: optional(host), port: *port },
            Self::HttpGet(request) => Self::HttpGet(request.expanded(expand)),
            Self::Grpc { host, port, service } => {
                Self::Grpc { host: optional(host), port: *port, service: optional(service) }
            }
        }
    }
}

/// For logs and `explain`. Use it before [`PlannedCheck::expanded`], because a variable may hold a secret.
impl fmt::Display for PlannedCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = match self {
            Self::Dns { name } => name.clone(),
            Self::TcpSocket { host, port } | Self::Grpc { host, port, service: None } => {
                address(host.as_deref(), *port)
            }
            Self::HttpGet(request) => request.url_for_logs(),
            Self::Grpc { host, port, service: Some(service) } => {
                format!("{}/{service}", address(host.as_deref(), *port))
            }
        };
        write!(f, "{} {target}", self.key())
    }
}
