//! The kinds of check: what `init.waitFor` and a hook's `waitFor` step can wait for.
//!
//! This file is the only definition of a kind. The CRD, its validation, mutation, the rules and `explain` all follow
//! from it. To add one, add its row and its struct here, and its code to the agent's `attempt.rs`. The compiler then
//! names each `match` that needs an arm.

mod address;
mod database;
mod expect;
mod host;
mod redis;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::address::given_host;
pub use self::{
    address::{Header, HttpGet, HttpRequest, Port, PortNames, Scheme, UnknownPort, address},
    database::{Database, Endpoint},
    expect::{Expect, HttpCheck},
    host::NotAHost,
    redis::{Redis, RedisRole},
};

/// The type of a kind in a policy. Only a check has `expect`: steps and probes use [`HttpGet`] too.
macro_rules! written {
    (HttpGet) => {
        HttpCheck
    };
    ($kind:ident) => {
        $kind
    };
}

/// Each row has a kind's key in JSON, its field and type in a policy, and what a plan holds for it.
macro_rules! kinds {
    ($($(#[$doc:meta])* $key:literal, $field:ident: $kind:ident => $planned:tt)*) => {
        /// The fields of a policy that hold a check. Exactly one must be set.
        #[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
        #[schemars(description = "")]
        pub struct Checks {
            $(
                $(#[$doc])*
                #[serde(rename = $key, skip_serializing_if = "Option::is_none")]
                pub $field: Option<written!($kind)>,
            )*
        }

        /// A check as a policy gives it.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Check<'a> {
            $($kind(&'a written!($kind)),)*
        }

        /// A check as the agent runs it. An absent host is this Pod: loopback, then its IP.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all_fields = "camelCase")]
        pub enum PlannedCheck {
            $(#[serde(rename = $key)] $kind $planned,)*
            #[serde(rename = "httpExpect")]
            HttpExpect { request: HttpRequest, expect: Expect },
            /// A `redis` check that logs in or asks for a role.
            #[serde(rename = "redisSession")]
            RedisSession {
                server: Endpoint,
                #[serde(default, skip_serializing_if = "Option::is_none")]
                role: Option<RedisRole>,
                /// `$(NAME)`, so that whatever copies a check's variables finds this one too.
                #[serde(default, skip_serializing_if = "Option::is_none")]
                password: Option<String>,
            },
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
                    Self::HttpExpect { .. } => "httpGet",
                    Self::RedisSession { .. } => "redis",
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

    /// Wait until this request returns a status code from 200 to 399, or the response that `expect` describes.
    "httpGet", http_get: HttpGet => (HttpRequest)

    /// Wait until this gRPC health service returns SERVING. TLS is not used.
    "grpc", grpc: Grpc => {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        host: Option<String>,
        port: u16,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        service: Option<String>,
    }

    /// Wait until this PostgreSQL server accepts connections, as pg_isready judges it. No password is needed. The
    /// default port is 5432.
    "postgres", postgres: Postgres => (Endpoint)

    /// Wait until this MySQL or MariaDB server sends its greeting. A probe only checks that the port is open. No
    /// password is needed. The default port is 3306.
    "mysql", mysql: Mysql => (Endpoint)

    /// Wait until this Redis server answers PING, or asks for a password. With `role`, it must also have that role. The
    /// default port is 6379.
    "redis", redis: Redis => (Endpoint)

    /// Wait until this file exists in the container. Not allowed in init.waitFor.
    "file", file: File => (File)

    /// Wait until this command exits with code 0 in the container. Not allowed in init.waitFor.
    "exec", exec: Exec => { command: Vec<String> }

    /// Wait until the container uses less than a share of its memory limit. The page cache does not count. Not allowed
    /// in init.waitFor.
    "memory", memory: Memory => (Memory)
}

impl Checks {
    /// The kinds whose subject is [`Subject::Container`].
    pub const CONTAINER_KEYS: &[&str] = &["file", "exec", "memory"];
}

pub type Postgres = Database;
pub type Mysql = Database;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct File {
    /// The path of a file or directory. A relative path starts at the container's working directory.
    #[schemars(length(min = 1, max = 4096))]
    pub path: String,
    /// The file must also have been modified within this number of seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 86_400))]
    pub max_age_seconds: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    /// The share of the container's memory limit, in percent.
    #[schemars(range(min = 1, max = 99))]
    pub below_percent: u8,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Exec {
    /// The program and its arguments. The command is not run in a shell.
    #[schemars(length(min = 1))]
    pub command: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct TcpSocket {
    /// A number, or the name of one of the container's ports.
    pub port: Port,
    /// The host name or IP address to connect to. Default: this Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = host::only_a_host)]
    pub host: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Grpc {
    /// A number, or the name of one of the container's ports.
    pub port: Port,
    /// The host name or IP address to connect to. Default: this Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = host::only_a_host)]
    pub host: Option<String>,
    /// The name of the service to check. Default: the whole server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Dns {
    /// The DNS name. It is resolved using the Pod's search domains.
    #[schemars(length(min = 1), transform = host::only_a_host)]
    pub name: String,
}

/// What must exist for a check to pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject<'a> {
    /// A DNS record of this name.
    Name(&'a str),
    /// A server on this host, or in this Pod if there is none.
    Server(Option<&'a str>),
    /// A file, a program or the memory of the container where the check runs.
    Container,
}

impl Subject<'_> {
    /// Whether it is a server in the Pod where the check runs.
    pub fn is_this_pod(self) -> bool {
        matches!(self, Self::Server(None | Some("localhost" | "127.0.0.1" | "::1")))
    }
}

impl Check<'_> {
    pub fn planned(self, names: PortNames<'_>) -> Result<PlannedCheck, UnknownPort> {
        Ok(match self {
            Self::Dns(Dns { name }) => PlannedCheck::Dns { name: name.clone() },
            Self::TcpSocket(TcpSocket { host, port }) => {
                PlannedCheck::TcpSocket { host: given_host(host.as_deref()), port: port.number(names)? }
            }
            Self::HttpGet(HttpCheck { request, expect: None }) => PlannedCheck::HttpGet(request.planned(names)?),
            Self::HttpGet(HttpCheck { request, expect: Some(expect) }) => {
                PlannedCheck::HttpExpect { request: request.planned(names)?, expect: expect.clone() }
            }
            Self::Grpc(Grpc { host, port, service }) => PlannedCheck::Grpc {
                host: given_host(host.as_deref()),
                port: port.number(names)?,
                service: service.clone(),
            },
            Self::Postgres(server) => PlannedCheck::Postgres(server.planned(5432, names)?),
            Self::Mysql(server) => PlannedCheck::Mysql(server.planned(3306, names)?),
            Self::Redis(Redis { server, role, password_env }) => {
                let (server, password) =
                    (server.planned(6379, names)?, password_env.as_ref().map(|it| format!("$({it})")));
                match (*role, password) {
                    (None, None) => PlannedCheck::Redis(server),
                    (role, password) => PlannedCheck::RedisSession { server, role, password },
                }
            }
            Self::Memory(memory) => PlannedCheck::Memory(*memory),
            Self::File(file) => PlannedCheck::File(file.clone()),
            Self::Exec(Exec { command }) => PlannedCheck::Exec { command: command.clone() },
        })
    }
}

impl PlannedCheck {
    pub fn subject(&self) -> Subject<'_> {
        match self {
            Self::Dns { name } => Subject::Name(name),
            Self::TcpSocket { host, .. }
            | Self::Grpc { host, .. }
            | Self::HttpGet(HttpRequest { host, .. })
            | Self::HttpExpect { request: HttpRequest { host, .. }, .. } => Subject::Server(host.as_deref()),
            Self::Postgres(server) | Self::Mysql(server) | Self::Redis(server) | Self::RedisSession { server, .. } => {
                Subject::Server(server.host.as_deref())
            }
            Self::File(_) | Self::Exec { .. } | Self::Memory(_) => Subject::Container,
        }
    }

    /// The port of its server.
    pub fn port(&self) -> Option<u16> {
        self.clone().server_mut().map(|(_, port)| port)
    }

    /// The same check of a server on another host.
    #[must_use]
    pub fn sent_to(mut self, other: String) -> Self {
        if let Some((host, _)) = self.server_mut() {
            *host = Some(other);
        }
        self
    }

    fn server_mut(&mut self) -> Option<(&mut Option<String>, u16)> {
        match self {
            Self::TcpSocket { host, port }
            | Self::Grpc { host, port, .. }
            | Self::HttpGet(HttpRequest { host, port, .. })
            | Self::HttpExpect { request: HttpRequest { host, port, .. }, .. }
            | Self::Postgres(Endpoint { host, port })
            | Self::Mysql(Endpoint { host, port })
            | Self::Redis(Endpoint { host, port })
            | Self::RedisSession { server: Endpoint { host, port }, .. } => Some((host, *port)),
            Self::Dns { .. } | Self::File(_) | Self::Exec { .. } | Self::Memory(_) => None,
        }
    }

    /// The check after `expand` has replaced the variables in it.
    #[must_use]
    pub fn expanded(&self, expand: fn(&str) -> String) -> Self {
        let optional = |text: &Option<String>| text.as_deref().map(expand);
        let endpoint = |server: &Endpoint| Endpoint { host: optional(&server.host), port: server.port };
        match self {
            Self::Dns { name } => Self::Dns { name: expand(name) },
            Self::TcpSocket { host, port } => Self::TcpSocket { host: optional(host), port: *port },
            Self::HttpGet(request) => Self::HttpGet(request.expanded(expand)),
            Self::Grpc { host, port, service } => {
                Self::Grpc { host: optional(host), port: *port, service: optional(service) }
            }
            Self::HttpExpect { request, expect } => Self::HttpExpect {
                request: request.expanded(expand),
                expect: Expect { statuses: expect.statuses.clone(), body_contains: optional(&expect.body_contains) },
            },
            Self::Postgres(server) => Self::Postgres(endpoint(server)),
            Self::Mysql(server) => Self::Mysql(endpoint(server)),
            Self::Redis(server) => Self::Redis(endpoint(server)),
            Self::RedisSession { server, role, password } => {
                Self::RedisSession { server: endpoint(server), role: *role, password: optional(password) }
            }
            Self::Memory(memory) => Self::Memory(*memory),
            Self::File(file) => Self::File(File { path: expand(&file.path), ..*file }),
            Self::Exec { command } => Self::Exec { command: command.iter().map(|word| expand(word)).collect() },
        }
    }
}

/// For logs and `explain`. Use it before [`PlannedCheck::expanded`], because a variable may hold a secret.
impl fmt::Display for PlannedCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = match self {
            Self::Dns { name } => host::without_credentials(name).to_owned(),
            Self::TcpSocket { host, port } | Self::Grpc { host, port, service: None } => {
                address(host.as_deref(), *port)
            }
            Self::HttpGet(request) | Self::HttpExpect { request, .. } => request.url_for_logs(),
            Self::RedisSession { server, role: Some(role), .. } => {
                format!("{} (role {role:?})", address(server.host.as_deref(), server.port))
            }
            Self::Postgres(server) | Self::Mysql(server) | Self::Redis(server) | Self::RedisSession { server, .. } => {
                address(server.host.as_deref(), server.port)
            }
            Self::Memory(memory) => format!("below {}%", memory.below_percent),
            Self::File(file) => file.path.clone(),
            Self::Exec { command } => command.first().cloned().unwrap_or_default(),
            Self::Grpc { host, port, service: Some(service) } => {
                format!("{}/{service}", address(host.as_deref(), *port))
            }
        };
        write!(f, "{} {target}", self.key())
    }
}
