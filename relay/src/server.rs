//! The event loop.

use std::{
    cmp::Reverse,
    fmt,
    fs::File,
    io::{self, Write},
    os::{fd::AsRawFd, unix::net::UnixListener},
    time::{Duration, Instant},
};

use lifecycle_plan::{MESSAGE_PREFIX, relay::Plan};
use mio::{Events, Interest, Poll, Token, unix::SourceFd};
use nix::sys::{
    resource::{Resource, getrlimit, setrlimit},
    signal::{SigSet, Signal},
    signalfd::SignalFd,
};
use slab::Slab;

use crate::{
    connection::{BULK_BYTES, Connection, Progress, Shared},
    control::Caller,
    dialer::Dialer,
    framing::Side,
    listener::Listener,
    stop::{self, Outcome, Stop},
    trigger,
};

const TICK: Duration = Duration::from_millis(100);
/// While only long timeouts can run out.
const SLOW_TICK: Duration = Duration::from_secs(10);
/// Ticks stay fast for this long after the last event.
const STAYS_ALERT: Duration = Duration::from_secs(2);
const ACCEPTS_IN_A_TURN: usize = 64;
const MOST_CALLERS: usize = 32;
/// For the standard streams, the event loop and the trigger.
const OTHER_FILES: usize = 8;

/// What an event is about.
#[derive(Clone, Copy)]
enum Source {
    Socket(usize, Side),
    Listener(usize),
    Caller(usize),
    Control,
    Trigger,
    Sigterm,
}

impl From<Source> for Token {
    fn from(source: Source) -> Self {
        let (key, kind) = match source {
            Source::Socket(key, Side::Client) => (key, 0),
            Source::Socket(key, Side::App) => (key, 1),
            Source::Listener(key) => (key, 2),
            Source::Caller(key) => (key, 3),
            Source::Control => (0, 4),
            Source::Trigger => (0, 5),
            Source::Sigterm => (0, 6),
        };
        Self(key << 3 | kind)
    }
}

impl From<Token> for Source {
    fn from(Token(number): Token) -> Self {
        match (number >> 3, number & 7) {
            (key, 0) => Self::Socket(key, Side::Client),
            (key, 1) => Self::Socket(key, Side::App),
            (key, 2) => Self::Listener(key),
            (key, 3) => Self::Caller(key),
            (_, 4) => Self::Control,
            (_, 5) => Self::Trigger,
            _ => Self::Sigterm,
        }
    }
}

pub struct Server {
    plan: Plan,
    workshop: Workshop,
    listeners: Vec<Listener>,
    control: Listener,
    connections: Slab<Connection>,
    /// Each connection may need two files at any time.
    most_connections: usize,
    callers: Slab<Caller>,
    /// The connections that have work to do.
    ready: Vec<usize>,
    stop: Option<Stop>,
    /// When SIGTERM came, which is after the app has exited.
    terminated: Option<Instant>,
    has_timed_out: bool,
    _sources: (UnixListener, SignalFd),
}

/// All that connections share.
struct Workshop {
    poll: Poll,
    dialers: Vec<Dialer>,
    buffer: Vec<u8>,
    edited: Vec<u8>,
    now: Instant,
}

impl Workshop {
    fn lend(&mut self, key: usize, port: usize) -> Shared<'_> {
        Shared {
            registry: self.poll.registry(),
            dialer: &mut self.dialers[port],
            buffer: &mut self.buffer,
            edited: &mut self.edited,
            token: Source::Socket(key, Side::App).into(),
            now: self.now,
        }
    }
}

/// Unlike `println!`, it does not end the relay if the log is broken.
fn say(line: fmt::Arguments<'_>) {
    let _ = writeln!(io::stdout(), "{line}");
}

/// The termination message has the form of a `drain` step's, and so the operator counts it as one.
fn report_timeout(seconds: f32, busy: usize) {
    let cause = match busy {
        0 => "while new requests still arrived".to_owned(),
        1 => "with 1 connection still in use".to_owned(),
        _ => format!("with {busy} connections still in use"),
    };
    let line = format!("{MESSAGE_PREFIX}preStop step \"relay\" reached its timeout after {seconds:.0} s, {cause}");
    say(format_args!("{line}"));
    if let Ok(mut file) = File::options().append(true).open("/dev/termination-log") {
        let _ = writeln!(file, "{line}");
    }
}

impl Server {
    pub fn new(plan: Plan) -> io::Result<Self> {
        let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
        let sigterm = SigSet::from(Signal::SIGTERM);
        sigterm.thread_block()?;
        let (trigger, sigterm) = (trigger::listen(plan.control_port)?, SignalFd::new(&sigterm)?);
        let listeners = plan.ports.iter().map(|port| Listener::bind(port.relay)).collect::<io::Result<Vec<_>>>()?;
        let (control, poll) = (Listener::bind(plan.control_port)?, Poll::new()?);
        let ports = listeners.iter().enumerate().map(|(at, it)| (it.socket.as_raw_fd(), Source::Listener(at)));
        for (file, source) in ports.chain([
            (control.socket.as_raw_fd(), Source::Control),
            (trigger.as_raw_fd(), Source::Trigger),
            (sigterm.as_raw_fd(), Source::Sigterm),
        ]) {
            poll.registry().register(&mut SourceFd(&file), source.into(), Interest::READABLE)?;
        }
        for port in &plan.ports {
            say(format_args!("relaying {} of {}, from port {} to {}", port.name, port.container, port.relay, port.app));
        }
        let reserved = OTHER_FILES + MOST_CALLERS + listeners.len();
        let dialers = plan.ports.iter().map(|port| Dialer::new(port.app)).collect();
        Ok(Self {
            plan,
            workshop: Workshop { poll, dialers, buffer: vec![0; BULK_BYTES], edited: Vec::new(), now: Instant::now() },
            listeners,
            control,
            connections: Slab::new(),
            most_connections: (usize::try_from(most_files).unwrap_or(usize::MAX).saturating_sub(reserved) / 2).max(1),
            callers: Slab::new(),
            ready: Vec::new(),
            stop: None,
            terminated: None,
            has_timed_out: false,
            _sources: (trigger, sigterm),
        })
    }

    /// Returns after SIGTERM, when the last response has been passed on.
    pub fn run(mut self) -> io::Result<()> {
        let mut events = Events::with_capacity(256);
        let (mut last_tick, mut last_event) = (self.workshop.now, self.workshop.now);
        let (mut needs_ticks, mut can_accept) = (false, false);
        loop {
            let is_alert = needs_ticks || self.workshop.now - last_event < STAYS_ALERT;
            let next_tick = last_tick + if is_alert { TICK } else { SLOW_TICK };
            let timeout =
                if self.ready.is_empty() && !can_accept { next_tick - self.workshop.now } else { Duration::ZERO };
            match self.workshop.poll.poll(&mut events, Some(timeout)) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => self.workshop.now = Instant::now(),
            }
            // All events are noted before any socket is opened or closed, so that none is taken for another socket's.
            for event in &events {
                self.note(event);
                last_event = self.workshop.now;
            }
            self.work();
            can_accept = self.accept();
            if self.workshop.now >= next_tick || self.terminated == Some(self.workshop.now) {
                last_tick = self.workshop.now;
                needs_ticks = self.tick();
                if self.may_exit() {
                    return Ok(());
                }
            }
        }
    }

    fn note(&mut self, event: &mio::event::Event) {
        match event.token().into() {
            Source::Socket(key, side) => {
                self.connections[key].note(side, event);
                self.ready.push(key);
            }
            Source::Listener(at) => self.listeners[at].has_clients = true,
            Source::Control => self.control.has_clients = true,
            Source::Caller(key) if self.callers[key].read() => {}
            Source::Caller(key) => drop(self.callers.remove(key)),
            Source::Trigger => self.begin_stop(),
            Source::Sigterm => {
                self.begin_stop();
                self.terminated.get_or_insert(self.workshop.now);
                self.let_app_go();
            }
        }
    }

    fn work(&mut self) {
        let mut ready = std::mem::take(&mut self.ready);
        ready.retain(|&key| {
            let Some(connection) = self.connections.get_mut(key) else { return false };
            let progress = connection.work(&mut self.workshop.lend(key, connection.port));
            self.settle(key, progress);
            progress == Progress::Unfinished
        });
        // A connection that had an event too would get ever more turns.
        ready.sort_unstable();
        ready.dedup();
        self.ready = ready;
    }

    /// Follows each call that works on a connection.
    fn settle(&mut self, key: usize, progress: Progress) {
        let connection = &mut self.connections[key];
        if connection.conversation().take_has_new_work()
            && let Some(stop) = &mut self.stop
        {
            stop.last_request = self.workshop.now;
        }
        if progress == Progress::Closed {
            let port = connection.port;
            self.connections.remove(key).close(&mut self.workshop.lend(key, port));
        }
    }

    /// Whether more clients can be accepted at once.
    fn accept(&mut self) -> bool {
        self.accept_callers();
        let mut has_more = false;
        for port in 0..self.listeners.len() {
            let accepted = (0..ACCEPTS_IN_A_TURN).take_while(|_| self.accept_one(port)).count();
            has_more |= accepted == ACCEPTS_IN_A_TURN;
        }
        has_more
    }

    /// With no file to spare, a client waits in the kernel's queue.
    fn accept_one(&mut self, port: usize) -> bool {
        let listener = &mut self.listeners[port];
        if !listener.has_clients || self.connections.len() >= self.most_connections {
            return false;
        }
        let Some(mut client) = listener.accept() else { return false };
        let entry = self.connections.vacant_entry();
        let (key, interest) = (entry.key(), Interest::READABLE | Interest::WRITABLE);
        let mut shared = self.workshop.lend(key, port);
        let registered = shared.registry.register(&mut client, Source::Socket(key, Side::Client).into(), interest);
        if let Ok(connection) = registered.and_then(|()| Connection::new(client, port, &mut shared)) {
            let connection = entry.insert(connection);
            self.stop.inspect(|_| connection.conversation().leave());
            let progress = connection.work(&mut shared);
            self.settle(key, progress);
            self.ready.extend((progress == Progress::Unfinished).then_some(key));
        }
        true
    }

    fn accept_callers(&mut self) {
        for _ in 0..MOST_CALLERS {
            if !self.control.has_clients {
                return;
            }
            let Some(mut socket) = self.control.accept() else { return };
            if self.callers.len() >= MOST_CALLERS {
                // Whoever has most of them loses one, so that no other caller can crowd out the kubelet.
                let count = |address| self.callers.iter().filter(|(_, it)| it.address == address).count();
                let lost = self.callers.iter().max_by_key(|(_, it)| (count(it.address), Reverse(it.since)));
                lost.map(|(key, _)| key).inspect(|key| drop(self.callers.remove(*key)));
            }
            let entry = self.callers.vacant_entry();
            let token = Source::Caller(entry.key()).into();
            if self.workshop.poll.registry().register(&mut socket, token, Interest::READABLE).is_ok() {
                entry.insert(Caller::new(socket, self.workshop.now));
            }
        }
    }

    fn begin_stop(&mut self) {
        if self.stop.is_none() {
            let (now, open) = (self.workshop.now, self.connections.len());
            say(format_args!("the Pod is stopping: moving the clients of {open} connections away"));
            self.stop = Some(Stop { began: now, last_request: now, busy: open });
            self.connections.iter_mut().for_each(|(_, connection)| connection.conversation().leave());
        }
    }

    fn let_app_go(&mut self) {
        self.workshop.dialers.iter_mut().for_each(|dialer| dialer.has_app_left = true);
    }

    /// Whether the next tick is needed soon.
    fn tick(&mut self) -> bool {
        let mut needs_ticks = false;
        self.each(|connection, shared| {
            needs_ticks |= connection.needs_ticks();
            connection.tick(shared)
        });
        let has_clients = self.listeners.iter().any(|listener| listener.has_clients);
        if has_clients && self.connections.len() >= self.most_connections {
            self.make_room();
        }
        self.move_clients();
        self.answer_waits();
        needs_ticks || has_clients || self.control.has_clients || self.stop.is_some() || !self.callers.is_empty()
    }

    fn each(&mut self, mut act: impl FnMut(&mut Connection, &mut Shared<'_>) -> Progress) {
        for key in 0..self.connections.capacity() {
            let Some(connection) = self.connections.get_mut(key) else { continue };
            let progress = act(connection, &mut self.workshop.lend(key, connection.port));
            self.settle(key, progress);
        }
    }

    /// Closes the connections that have been idle for longest, as servers do when they run out of files.
    fn make_room(&mut self) {
        let now = self.workshop.now;
        let mut idle: Vec<_> =
            self.connections.iter_mut().filter_map(|(key, it)| Some((it.idle_since(now)?, key))).collect();
        idle.retain(|(since, _)| now - *since >= STAYS_ALERT);
        idle.sort_unstable();
        for (_, key) in idle.into_iter().take(self.most_connections.div_ceil(16)) {
            self.settle(key, Progress::Closed);
        }
    }

    fn move_clients(&mut self) {
        let now = self.workshop.now;
        let Some(stop) = self.stop else { return };
        if stop.moves_clients(now) {
            let open = self.connections.iter_mut().map(|(_, it)| it.conversation()).filter(|it| it.is_open_websocket());
            let mut websockets = stop.websockets_to_close(open.count(), self.plan.timeout_seconds, TICK, now);
            self.each(|connection, shared| {
                let cost = usize::from(connection.conversation().is_open_websocket());
                let progress = if cost <= websockets { connection.nudge(shared) } else { None };
                progress.inspect(|_| websockets -= cost).unwrap_or(Progress::Waiting)
            });
        }
        let busy = self.connections.iter_mut().map(|(_, connection)| usize::from(connection.is_busy(now))).sum();
        self.stop.iter_mut().for_each(|stop| stop.busy = busy);
    }

    fn answer_waits(&mut self) {
        let (now, mut has_drained) = (self.workshop.now, false);
        let last_answer = self.workshop.dialers.iter().filter_map(|dialer| dialer.last_answer).max();
        self.callers.retain(|_, caller| {
            let has_answered = last_answer > Some(caller.since);
            let Some(outcome) =
                caller.wait.and_then(|wait| stop::outcome(wait, caller.since, self.stop, has_answered, now))
            else {
                return !caller.is_overdue(now);
            };
            let seconds = (now - caller.since).as_secs_f32();
            match outcome {
                Outcome::PodIsStaying => {}
                Outcome::Drained => say(format_args!("all requests have finished after {seconds:.1} s")),
                // Each of the Pod's containers waits.
                Outcome::TimedOut { .. } if std::mem::replace(&mut self.has_timed_out, true) => {}
                Outcome::TimedOut { busy } => report_timeout(seconds, busy),
            }
            has_drained |= outcome == Outcome::Drained;
            caller.answer();
            false
        });
        if has_drained {
            self.let_app_go();
            // These clients have had no response to tell them. They must not send their next request to an app that has gone.
            self.each(|it, shared| it.idle_since(shared.now).map_or(Progress::Waiting, |_| Progress::Closed));
        }
    }

    fn may_exit(&self) -> bool {
        let timeout = Duration::from_secs(self.plan.timeout_seconds.into());
        let is_idle = self.stop.is_some_and(|stop| stop.busy == 0);
        self.terminated.is_some_and(|since| is_idle || self.workshop.now - since >= timeout)
    }
}
