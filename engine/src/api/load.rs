//! What `kubectl lifecycle verify` and its client Pod tell each other: a plan as an argument or a file, and progress as
//! log lines.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::k8s::service::Protocol;

/// The requests to send. A client refuses a plan with a field that it does not know, since its results would be wrong.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Plan {
    /// An address, or a name that is looked up again every second.
    pub host: String,
    pub port: u16,
    pub path: String,
    pub headers: Vec<(String, String)>,
    /// Requests a second. The clients take turns.
    pub rate: u32,
    pub clients: Vec<Client>,
    pub timeout_seconds: u32,
    /// Any other answer has failed.
    #[serde(default = "below_500")]
    pub expected: Vec<Statuses>,
    /// The most connections to keep alive.
    #[serde(default = "usual_pool")]
    pub pool: u32,
    #[serde(default)]
    pub protocol: Protocol,
    pub method: Option<String>,
    pub body: Option<String>,
    pub tls: Option<Tls>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Tls {
    pub server_name: String,
    /// The certificates to trust, as DER in Base64. With `None`, the server is not checked.
    pub roots: Option<Vec<String>>,
}

/// Enough to reach every Pod of a usual Service. A real pool's size would depend on how fast the app answers.
pub const USUAL_POOL: u32 = 16;
/// Each pooled connection is used at least this many times a second, so that it is never idle for long.
pub const USES_A_SECOND: u32 = 2;

fn usual_pool() -> u32 {
    USUAL_POOL
}

/// For a plugin that sends no statuses. It could not read a failure of the kind [`FailureKind::Status`].
fn below_500() -> Vec<Statuses> {
    (1..=4).map(Statuses::Class).collect()
}

/// One HTTP status, or all that begin with one digit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Statuses {
    Code(u16),
    Class(u16),
    /// The class of the first answer that is 2xx or 3xx, which then takes its place.
    AsBaseline,
}

impl Statuses {
    pub fn contains(self, status: u16) -> bool {
        self == Self::Code(status) || self == Self::Class(status / 100)
    }
}

impl FromStr for Statuses {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let parsed = match text.strip_suffix("xx") {
            Some(digit) => digit.parse().ok().filter(|class| (2..=5).contains(class)).map(Self::Class),
            None => text.parse().ok().filter(|code| (200..=599).contains(code)).map(Self::Code),
        };
        parsed.ok_or("use a status from 200 to 599, or a class such as 3xx")
    }
}

impl fmt::Display for Statuses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "{code}"),
            Self::Class(digit) => write!(f, "{digit}xx"),
            Self::AsBaseline => f.write_str("2xx or 3xx"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Client {
    /// Opens a connection for each request.
    New,
    /// Keeps a pool of connections.
    KeptAlive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum FailureKind {
    /// No connection was made.
    Refused,
    /// The connection ended before a whole HTTP response had arrived.
    Reset,
    Timeout,
    #[serde(rename = "5xx")]
    ServerError,
    /// The status was below 500, but not an expected one.
    Status,
}

impl FailureKind {
    pub const ALL: [Self; 5] = [Self::Refused, Self::Reset, Self::Timeout, Self::ServerError, Self::Status];

    /// Whether the app did answer.
    pub fn is_answer(self) -> bool {
        matches!(self, Self::ServerError | Self::Status)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Refused => "refused",
            Self::Reset => "reset",
            Self::Timeout => "timeout",
            Self::ServerError => "5xx",
            Self::Status => "status",
        }
    }
}

/// How far a request got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Connection {
    NotMade,
    Fresh,
    /// It had carried an earlier request, so no proxy chose a Pod for this one.
    Reused,
}

/// Unix time in milliseconds, by the clock of the client's node.
pub type Millis = i64;

/// Requests that failed in the same way at about the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Failure {
    pub sent: Millis,
    pub ended: Millis,
    pub client: Client,
    pub connection: Connection,
    pub kind: FailureKind,
    pub count: u64,
}

impl Failure {
    /// When it went wrong. A request that gets no answer ends only much later.
    pub fn time(&self) -> Millis {
        if self.kind == FailureKind::Timeout || self.connection == Connection::NotMade { self.sent } else { self.ended }
    }
}

/// Requests that have ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct RequestCounts {
    pub sent: u64,
    pub failed: u64,
}

/// One line of the client's log. Its counts are totals.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Progress {
    pub at: Millis,
    /// Every request that was sent before this time has ended.
    pub settled: Millis,
    pub new: RequestCounts,
    pub kept_alive: RequestCounts,
    /// Requests that were due, but that the client had no time, memory or socket to send.
    pub missed: u64,
    /// Of the latest response that was not a failure.
    pub status: Option<u16>,
    /// Of the latest failure of the kind [`FailureKind::Status`].
    pub unexpected_status: Option<u16>,
    /// The longest time that a successful request took.
    pub slowest: Millis,
    /// Since the line before.
    pub failures: Vec<Failure>,
    /// The cause of the latest failure.
    pub error: Option<String>,
}

impl Progress {
    pub fn total(&self) -> RequestCounts {
        RequestCounts { sent: self.new.sent + self.kept_alive.sent, failed: self.new.failed + self.kept_alive.failed }
    }
}
