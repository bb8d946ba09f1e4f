//! One attempt at each kind of step.

use std::{fmt, time::Duration};

use hyper::{Method, header::AUTHORIZATION};
use lifecycle_plan::{Action, HttpRequest, OwnHook, STOPPING_PATH};

use super::{
    context::Context,
    drain,
    exec::{self, Origin},
    idle, marker, signal,
};
use crate::{
    expand,
    failure::Failure,
    log::Output,
    net::{self, http, pace},
    wait,
};

const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
/// Lets a sleep of 5 s pass under a timeout of 5 s, which began a moment earlier.
const SLEEP_TOLERANCE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub enum Work<'a> {
    Step(&'a Action),
    OwnExec(&'a [String]),
    OwnHttpGet(&'a HttpRequest),
}

impl<'a> Work<'a> {
    /// `None` for a sleep, which is among the steps already.
    pub fn own(hook: &'a OwnHook) -> Option<Self> {
        match hook {
            OwnHook::Exec { command } => Some(Self::OwnExec(command)),
            OwnHook::HttpGet(request) => Some(Self::OwnHttpGet(request)),
            OwnHook::Sleep { .. } => None,
        }
    }

    /// The request of an HTTP step.
    pub fn request(self) -> Option<(Method, &'a HttpRequest)> {
        match self {
            Self::Step(Action::HttpGet(request)) => Some((Method::GET, request)),
            Self::Step(Action::HttpPost(request)) => Some((Method::POST, request)),
            _ => None,
        }
    }

    /// A drain that runs out of time has not failed, even if it had none, and a signal or a mark takes none.
    pub fn needs_time(self) -> bool {
        !matches!(self, Self::Step(Action::Drain { .. } | Action::Signal { .. } | Action::MarkStopping {}))
    }

    pub async fn attempt(self, context: &Context<'_>, output: &mut Output<'_>) -> Result<(), Failure> {
        match self {
            Self::Step(Action::Exec { command }) => exec::run(context, output, command, Origin::Step).await,
            Self::Step(Action::HttpGet(request)) => call(context, output, Method::GET, request).await,
            Self::Step(Action::HttpPost(request)) => call(context, output, Method::POST, request).await,
            Self::Step(Action::Sleep { seconds }) => sleep(context, Duration::from_secs((*seconds).into())).await,
            Self::Step(Action::WaitFor(check)) => {
                wait::until_passed(check, context.deadline, |why| context.say(format_args!("is waiting: {why}"))).await
            }
            Self::Step(Action::Drain { ports, quiet_seconds }) => drain::run(context, ports, *quiet_seconds).await,
            Self::Step(Action::Signal { name }) => Ok(signal::send(context, name)?),
            Self::Step(Action::MarkStopping {}) => Ok(marker::create()?),
            Self::Step(Action::WaitUntilIdle(sign)) => idle::wait(context, sign).await,
            Self::OwnExec(command) => exec::run(context, output, command, Origin::Container).await,
            Self::OwnHttpGet(request) => {
                context.deadline.limit(call_as_kubelet(context, request)).await.ok_or(Failure::TimedOut)?
            }
        }
    }
}

/// Names the work as the plan has it, so without the value of any variable.
impl fmt::Display for Work<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let program = |command: &[String]| command.first().cloned().unwrap_or_default();
        match *self {
            Self::Step(Action::Exec { command }) => write!(f, "exec {}", program(command)),
            Self::OwnExec(command) => write!(f, "exec {}", program(command)),
            Self::Step(Action::HttpGet(get)) | Self::OwnHttpGet(get) => write!(f, "httpGet {}", get.url_for_logs()),
            Self::Step(Action::HttpPost(post)) => write!(f, "httpPost {}", post.url_for_logs()),
            Self::Step(Action::Sleep { seconds }) => write!(f, "sleep {seconds}s"),
            Self::Step(Action::WaitFor(check)) => write!(f, "waitFor {check}"),
            Self::Step(Action::Drain { ports, .. }) if ports.is_empty() => write!(f, "drain every listening port"),
            Self::Step(Action::Drain { ports, .. }) => write!(f, "drain ports {ports:?}"),
            Self::Step(Action::Signal { name }) => write!(f, "signal {name}"),
            Self::Step(Action::MarkStopping {}) => write!(f, "markStopping {STOPPING_PATH}"),
            Self::Step(Action::WaitUntilIdle(_)) => write!(f, "waitUntilIdle"),
        }
    }
}

async fn sleep(context: &Context<'_>, duration: Duration) -> Result<(), Failure> {
    let is_cut_short = context.deadline.is_within(duration.saturating_sub(SLEEP_TOLERANCE));
    context.deadline.pause(duration).await;
    if is_cut_short { Err(Failure::TimedOut) } else { Ok(()) }
}

async fn call(
    context: &Context<'_>,
    output: &mut Output<'_>,
    method: Method,
    request: &HttpRequest,
) -> Result<(), Failure> {
    let response = send(context, method, &request.expanded(expand::text)).await?;
    output.write(&response.excerpt);
    response.passed()
}

pub async fn send(context: &Context<'_>, method: Method, request: &HttpRequest) -> Result<http::Response, Failure> {
    let mut refused = None;
    // A refused connection is not an attempt: the server has seen nothing yet.
    let stream = loop {
        let attempt = context.deadline.limit(net::connect(request.host.as_deref(), request.port));
        let (result, pause) = pace::measure(RECONNECT_PAUSE, attempt).await;
        match result {
            Some(Err(Failure::Refused)) => {
                if refused.replace(Failure::Refused).is_none() {
                    context.say(format_args!("is waiting: {}", Failure::Refused));
                }
                context.deadline.pause(pause).await;
            }
            Some(connected) => break connected?,
            None => return Err(Failure::timed_out(refused)),
        }
        if context.deadline.has_passed() {
            return Err(Failure::timed_out(refused));
        }
    };
    // A server may still be working while it answers, so the whole body is awaited.
    let body = http::Body::whole(context.deadline);
    context.deadline.limit(http::exchange(stream, method, request, body)).await.ok_or(Failure::TimedOut)?
}

/// One try at the Pod's IP. Any status passes, and HTTPS that meets a plain server is tried again without TLS.
async fn call_as_kubelet(context: &Context<'_>, request: &HttpRequest) -> Result<(), Failure> {
    let body = http::Body::NATIVE_HOOK;
    let mut request = request.clone();
    if request.host.as_deref().is_none_or(str::is_empty) {
        request.host = net::pod_addresses().first().map(ToString::to_string);
    }
    let response = match http::get(&request, body).await {
        Err(Failure::NotTls) => {
            context.say("falls back to HTTP: the server does not support TLS");
            request.https = false;
            request.headers.retain(|(name, _)| !name.eq_ignore_ascii_case(AUTHORIZATION.as_str()));
            http::get(&request, body).await
        }
        other => other,
    }?;
    context.say(format_args!("got HTTP status {}", response.status));
    Ok(())
}
