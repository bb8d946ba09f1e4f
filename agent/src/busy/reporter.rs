//! The process that stays in a container, runs `busy.checks`, and serves their last result to the operator.
//!
//! No request makes it do anything, and its answer holds nothing but that result.

use std::{
    cell::Cell,
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    os::unix::process::CommandExt,
    process::{ExitCode, Stdio},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use lifecycle_plan::{
    HookPlan,
    busy::{METRIC, NO_RESULT_STATUS, Reporter, Sign},
};
use socket2::{Domain, Socket, Type};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::{Instant, sleep, sleep_until, timeout},
};

use super::observer::{Observer, State};
use crate::{failure::Failure, hidden, log::Log, processes::Process};

pub const COMMAND: &str = "busy";
/// Checks with a short period still get this long.
const MIN_LOOK_LIMIT: Duration = Duration::from_secs(10);
const MAX_CLIENTS: usize = 16;
const CLIENT_LIMIT: Duration = Duration::from_secs(1);
const MAX_REQUEST_BYTES: usize = 4096;

/// It holds none of the hook's own streams: the runtime waits until those are closed.
pub fn start(hook: &HookPlan) -> io::Result<()> {
    let plan = HookPlan { steps: Vec::new(), own: None, ..hook.clone() };
    let mut command = hidden::command(COMMAND, lifecycle_plan::encode(&plan).map_err(io::Error::other)?);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn().map(drop)
}

pub async fn run(hook: &HookPlan) -> io::Result<ExitCode> {
    let plan = hook.busy.as_ref().ok_or_else(|| io::Error::other("the plan has no busy checks"))?;
    let main = if hook.host_pid { None } else { Process::main() };
    let log = || Log::beside(main, hook.host_pid, "the busy check");
    // The kubelet may call a hook twice, and then the first process has the port.
    let listener = listen(plan.port).inspect_err(|error| {
        let (port, kind) = (plan.port, error.kind());
        log().say(format_args!(
            "the busy checks cannot be served on port {port}: {kind}. To use another, set busy.port"
        ));
    })?;
    let is_busy = Cell::new(None);
    tokio::select! {
        () = check(plan, main, &is_busy, log) => {}
        () = serve(&listener, &is_busy) => {}
    }
    Ok(ExitCode::SUCCESS)
}

/// For both address families, where the Pod has IPv6.
fn listen(port: u16) -> io::Result<TcpListener> {
    let bind = |address: SocketAddr| {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
        if address.is_ipv6() {
            socket.set_only_v6(false)?;
        }
        socket.set_reuse_address(true)?;
        socket.bind(&address.into())?;
        socket.listen(128)?;
        TcpListener::from_std(socket.into())
    };
    bind((Ipv6Addr::UNSPECIFIED, port).into()).or_else(|_| bind((Ipv4Addr::UNSPECIFIED, port).into()))
}

/// Ends with the app, since this process may outlive it where the Pod shares its PID namespace.
async fn check(plan: &Reporter, main: Option<Process>, is_busy: &Cell<Option<bool>>, log: impl Fn() -> Log) {
    let (sign, period) = (Sign::Checks(plan.checks.clone()), Duration::from_secs(plan.period_seconds.into()));
    let (mut observer, mut has_logged) = (Observer::new(&sign), false);
    while main.is_none_or(Process::is_running) {
        let next = Instant::now() + period;
        let result = match observer.look(period.max(MIN_LOOK_LIMIT)).await {
            State::Idle => Ok(false),
            State::Busy => Ok(true),
            State::Late => Err(Failure::TimedOut),
            State::Unknown(failure) => Err(failure),
        };
        is_busy.set(result.as_ref().ok().copied());
        if let (Err(failure), false) = (&result, has_logged) {
            log().say(format_args!("the busy checks give no result: {failure}"));
        }
        has_logged = result.is_err();
        sleep_until(next).await;
    }
}

async fn serve(listener: &TcpListener, is_busy: &Cell<Option<bool>>) {
    let clients = stream::repeat(()).then(|()| listener.accept());
    let answer_in_time = async |client: io::Result<(TcpStream, SocketAddr)>| match client {
        Ok((client, _)) => drop(timeout(CLIENT_LIMIT, answer(client, is_busy.get())).await),
        // For example, the container is out of file descriptors.
        Err(_) => sleep(CLIENT_LIMIT).await,
    };
    clients.for_each_concurrent(MAX_CLIENTS, answer_in_time).await;
}

async fn answer(mut client: TcpStream, is_busy: Option<bool>) -> io::Result<()> {
    // Closing a connection with unread data would reset it, and the answer with it.
    let mut request = Vec::with_capacity(MAX_REQUEST_BYTES);
    while !request.ends_with(b"\r\n\r\n")
        && request.len() < MAX_REQUEST_BYTES
        && client.read_buf(&mut request).await? > 0
    {}
    let (status, body) = match is_busy {
        Some(is_busy) => (200, format!("{METRIC} {}\n", u8::from(is_busy))),
        None => (NO_RESULT_STATUS, String::new()),
    };
    let head = format!(
        "HTTP/1.1 {status} \r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close",
        body.len()
    );
    client.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await
}
