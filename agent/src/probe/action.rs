//! One attempt at a probe's action.

use std::{fmt::Display, fs, io, pin::pin, process::Stdio, time::Duration};

use futures_util::future::join_all;
use hyper::header::USER_AGENT;
use lifecycle_plan::{Check, HttpRequest, ProbeAction, ProbePlan, ProbeRole, START_SECONDS, check::address};
use tokio::{process::Command, time::timeout};

use super::{periodic, reachable};
use crate::{
    attempt,
    failure::Failure,
    hidden,
    net::{self, grpc, http},
    signals::ProcessGroup,
};

/// Apps recognize a probe by this prefix, to leave it out of their logs or to let it in without credentials.
const PROBE_AGENT: &str = concat!("kube-probe/1.0 lifecycle-agent/", env!("CARGO_PKG_VERSION"));
/// The most that waiting for a CPU adds to a timeout. The kubelet's timeout has room for it.
const MAX_EXTENSION: Duration = Duration::from_secs(START_SECONDS as u64 / 3);
const MIN_EXTENSION: Duration = Duration::from_millis(20);

pub enum Outcome {
    Passed,
    Failed(String),
    /// The app was not asked. The kubelet ignores such a probe.
    NotRun(String),
}

impl Outcome {
    fn of(what: impl Display, result: Result<(), Failure>) -> Self {
        match result {
            Ok(()) => Self::Passed,
            Err(failure) if failure.is_no_verdict() => Self::NotRun(format!("{what}: {failure}")),
            Err(failure) => Self::Failed(format!("{what}: {failure}")),
        }
    }
}

pub async fn run(plan: &ProbePlan, command: &[String]) -> Outcome {
    let seconds = plan.timeout_seconds;
    let host = |given: Option<&str>| {
        let pod_ip = || (!plan.host_network).then(|| net::pod_addresses().first().map(ToString::to_string)).flatten();
        given.map(str::to_owned).or_else(pod_ip)
    };
    match &plan.action {
        ProbeAction::Checks(checks) => all(plan, checks).await,
        ProbeAction::Exec {} => {
            let result = within(seconds, exec(command)).await.unwrap_or(Err(Failure::StillRunning));
            Outcome::of("exec", result)
        }
        ProbeAction::HttpGet(request) => {
            let mut request = HttpRequest { host: host(request.host.as_deref()), ..request.clone() };
            if !request.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(USER_AGENT.as_str())) {
                request.headers.push((USER_AGENT.to_string(), PROBE_AGENT.to_owned()));
            }
            let get = async { http::get(&request, http::Body::PROBE).await?.passed() };
            ask(format!("httpGet {}", request.url_for_logs()), seconds, get).await
        }
        ProbeAction::TcpSocket { host: given, port } => {
            let host = host(given.as_deref());
            let connect = async { net::connect(host.as_deref(), *port).await.map(drop) };
            ask(format!("tcpSocket {}", address(host.as_deref(), *port)), seconds, connect).await
        }
        ProbeAction::Grpc { port, service } => {
            let host = host(None);
            let check = grpc::check(host.as_deref(), *port, service);
            ask(format!("grpc {}", address(host.as_deref(), *port)), seconds, check).await
        }
    }
}

async fn ask(what: String, seconds: u32, request: impl Future<Output = Result<(), Failure>>) -> Outcome {
    Outcome::of(what, within(seconds, request).await.unwrap_or(Err(Failure::NoAnswer)))
}

async fn all(plan: &ProbePlan, checks: &[Check]) -> Outcome {
    let attempts = checks.iter().map(|check| async move {
        let attempt = async {
            if plan.probe == ProbeRole::Readiness {
                reachable::once(check, plan.host_network).await
            } else {
                periodic::once(check).await
            }
        };
        let result = within(plan.timeout_seconds, Box::pin(attempt)).await;
        Outcome::of(check, result.unwrap_or_else(|| Err(attempt::cut_short(check))))
    });
    let (mut causes, mut otherwise) = (Vec::new(), Outcome::Passed);
    for outcome in join_all(attempts).await {
        match outcome {
            Outcome::Passed => {}
            Outcome::Failed(cause) => causes.push(cause),
            Outcome::NotRun(_) => otherwise = outcome,
        }
    }
    if causes.is_empty() { otherwise } else { Outcome::Failed(causes.join("; ")) }
}

/// As under the kubelet, its output goes to the Event, and what it leaves running when it ends is left alone.
async fn exec(words: &[String]) -> Result<(), Failure> {
    let cannot_run = |source| Failure::CannotRun { what: "the command".to_owned(), source };
    let (program, arguments) = words.split_first().ok_or_else(|| cannot_run(io::Error::other("it is empty")))?;
    let mut command = Command::new(program);
    command.args(arguments).env_remove(hidden::VARIABLE).process_group(0).kill_on_drop(true).stdin(Stdio::null());
    let mut child = command.spawn().map_err(cannot_run)?;
    let group = ProcessGroup::led_by(child.id());
    let status = child.wait().await?;
    group.spare();
    if status.success() { Ok(()) } else { Err(Failure::Exited(status)) }
}

/// A timeout that does not count the time for which the agent has waited for a CPU. The agent shares the container's
/// CPU limit, which the kubelet's own requests do not.
async fn within<T>(seconds: u32, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    let (mut left, mut granted) = (Duration::from_secs(seconds.into()), Duration::ZERO);
    while left >= MIN_EXTENSION {
        if let Ok(result) = timeout(left, &mut work).await {
            return Some(result);
        }
        left = waited_for_cpu()?.min(MAX_EXTENSION).saturating_sub(granted);
        granted += left;
    }
    None
}

fn waited_for_cpu() -> Option<Duration> {
    let times = fs::read_to_string("/proc/self/schedstat").ok()?;
    Some(Duration::from_nanos(times.split(' ').nth(1)?.parse().ok()?))
}
