//! Why a step or a wait failed.
//!
//! These texts reach the Pod's status, so none holds a command's output or the value of a variable.

use std::{io, os::unix::process::ExitStatusExt, process::ExitStatus};

use nix::{errno::Errno, sys::signal::Signal};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("timed out")]
    TimedOut,
    #[error("timed out: {0}")]
    TimedOutOn(Box<Failure>),
    #[error("not run: the hook had already exceeded its timeoutSeconds")]
    NoTimeLeft,
    /// The end of a drain. It is reported, but fails neither its step nor its hook.
    #[error("reached its timeout with {} still open", connections(*.0))]
    StillOpen(usize),
    /// The same for `waitUntilIdle`.
    #[error("{}", lifecycle_plan::busy::GAVE_UP)]
    StillBusy,

    #[error("cannot run {what}: {}", describe(.source))]
    CannotRun { what: String, source: io::Error },
    #[error("{}", describe_exit(*.0))]
    Exited(ExitStatus),
    #[error("the command did not end in time")]
    StillRunning,
    #[error("the file has not been modified in the last {0}s")]
    OldFile(u32),
    #[error("the container uses {} {} {} MiB ({}%), without the page cache", .used >> 20, lifecycle_plan::OVER_MEMORY, .limit >> 20, u128::from(*.used) * 100 / u128::from(*.limit))]
    MemoryUsed { used: u64, limit: u64 },
    #[error(transparent)]
    Unusable(#[from] Unusable),
    #[error(transparent)]
    Gauge(#[from] lifecycle_plan::gauge::Unreadable),

    #[error("connection refused")]
    Refused,
    #[error(
        "the app does not listen on the Pod's IP address, so no client can reach it. To check loopback, set the host to 127.0.0.1"
    )]
    NotOnPodAddress,
    #[error("no response")]
    NoAnswer,
    #[error("host name not found in DNS")]
    UnknownName,
    #[error("not a valid host name")]
    InvalidName,
    #[error(transparent)]
    NotAHost(#[from] lifecycle_plan::check::NotAHost),
    #[error("the DNS server does not respond")]
    DnsUnreachable,
    #[error("the DNS server returned an error (SERVFAIL)")]
    DnsFailed,
    #[error("the server does not support TLS")]
    NotTls,
    #[error("the server and the agent have no TLS version or cipher suite in common")]
    NoCommonTls,
    #[error("HTTP status {0}")]
    Status(hyper::StatusCode),
    #[error("the HTTP request failed: {0}")]
    Http(#[from] hyper::Error),
    #[error("the request is not valid: {0}")]
    InvalidRequest(#[from] hyper::http::Error),
    #[error("the response body is incomplete")]
    IncompleteBody,
    #[error("the response body does not contain the expected text")]
    TextMissing,
    #[error("the response has an unsupported Transfer-Encoding")]
    UnknownEncoding,
    #[error("the redirect has an invalid Location header")]
    InvalidRedirect,
    #[error("too many redirects")]
    TooManyRedirects,
    #[error("the gRPC request failed: {0}")]
    Http2(#[from] h2::Error),
    #[error(transparent)]
    Grpc(#[from] Unhealthy),
    #[error(transparent)]
    Database(#[from] NotReady),
    #[error(transparent)]
    Signal(#[from] Undelivered),

    #[error("{}", describe(.0))]
    Io(#[from] io::Error),
}

/// Why a check can say nothing, whatever the state of the app.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("the container has no memory limit that the agent can read")]
    NoMemoryLimit,
    #[error("the container has no environment variable of the name in passwordEnv")]
    NoPasswordVariable,
    #[error("the server wants a password: set passwordEnv")]
    PasswordNeeded,
    #[error("the server refuses the password in passwordEnv")]
    PasswordRefused,
    #[error("the server does not answer INFO, so its role is not known")]
    NoInfo,
    #[error("the server wants a client certificate, so its role is not known")]
    CertificateNeeded,
}

impl Failure {
    /// Whether a check could not be run at all.
    pub fn is_no_verdict(&self) -> bool {
        // The kubelet knows older cipher suites than the agent does.
        matches!(self, Self::CannotRun { .. } | Self::Unusable(_) | Self::NoCommonTls)
    }

    /// The deadline came while `last` was the latest answer.
    pub fn timed_out(last: Option<Self>) -> Self {
        match last {
            None | Some(Self::TimedOut) => Self::TimedOut,
            Some(last) => Self::TimedOutOn(Box::new(last)),
        }
    }
}

pub fn connections(count: usize) -> String {
    if count == 1 { "1 connection".into() } else { format!("{count} connections") }
}

/// An error without its "(os error 2)".
fn describe(error: &io::Error) -> String {
    error.raw_os_error().map_or_else(|| error.to_string(), |code| Errno::from_raw(code).desc().to_lowercase())
}

fn describe_exit(status: ExitStatus) -> String {
    match (status.code(), status.signal().map(Signal::try_from)) {
        (Some(code), _) => format!("exit code {code}"),
        (None, Some(Ok(signal))) => format!("killed by {signal}"),
        (None, _) => status.to_string(),
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unhealthy {
    #[error("gRPC health is NOT_SERVING")]
    NotServing,
    #[error("gRPC health is UNKNOWN")]
    Unknown,
    #[error("the gRPC server does not know the service")]
    UnknownService,
    #[error("the server has no gRPC health service")]
    NoHealthService,
    #[error("gRPC status {0}")]
    Status(u8),
}

const MAX_QUOTED_CHARACTERS: usize = 200;

#[derive(Debug, thiserror::Error)]
pub enum NotReady {
    #[error("the connection was closed without an answer, as a proxy does when it has no server")]
    Closed,
    #[error("the answer is not from a {0} server")]
    OtherProtocol(&'static str),
    #[error("the server says: {0}")]
    Says(String),
    #[error("the server is {0}")]
    OtherRole(&'static str),
}

impl NotReady {
    pub fn says(text: &[u8]) -> Failure {
        Self::Says(String::from_utf8_lossy(text).trim().chars().take(MAX_QUOTED_CHARACTERS).collect()).into()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Undelivered {
    #[error("{0:?} is not a valid signal name")]
    Unknown(String),
    #[error("{0} is not allowed, because a process cannot handle it")]
    Refused(Signal),
    #[error("signals cannot be sent in a Pod that uses hostPID")]
    HostPid,
    #[error("cannot find the container's main process")]
    NoMainProcess,
    #[error("cannot send {0} to {1}: {cause}", cause = .2.desc())]
    Denied(Signal, String, Errno),
    #[error("{1} has no handler for {0}, so the signal had no effect")]
    Unhandled(Signal, String),
}
