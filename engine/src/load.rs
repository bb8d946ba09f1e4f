//! What `kubectl lifecycle verify` and its client Pod tell each other: a plan as an argument, and progress as log lines.

use serde::{Deserialize, Serialize};

/// The requests to send.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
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
}

impl FailureKind {
    pub const ALL: [Self; 4] = [Self::Refused, Self::Reset, Self::Timeout, Self::ServerError];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Refused => "refused",
            Self::Reset => "reset",
            Self::Timeout => "timeout",
            Self::ServerError => "5xx",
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
pub struct Tally {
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
    pub new: Tally,
    pub kept_alive: Tally,
    /// Requests that were due, but that the client had no time, memory or socket to send.
    pub missed: u64,
    /// Of the latest response that was not a failure.
    pub status: Option<u16>,
    /// The longest time that such a response took.
    pub slowest: Millis,
    /// Since the line before.
    pub failures: Vec<Failure>,
    /// The cause of the latest failure.
    pub error: Option<String>,
}

impl Progress {
    pub fn total(&self) -> Tally {
        Tally { sent: self.new.sent + self.kept_alive.sent, failed: self.new.failed + self.kept_alive.failed }
    }
}
