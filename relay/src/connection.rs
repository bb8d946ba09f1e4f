//! One client, and its own connection to the app.

use std::{
    io,
    net::IpAddr,
    time::{Duration, Instant},
};

use mio::{Interest, Registry, Token, event::Event, net::TcpStream};

use crate::{
    dialer::Dialer,
    end::{End, Input},
    framing::{Conversation, Phase, Side},
};

/// The most that is kept for a peer that reads slowly.
const READ_BYTES: usize = 16 << 10;
/// A body is copied in larger parts, since what the peer does not take stays in the kernel.
pub const BULK_BYTES: usize = 256 << 10;
/// After this many reads, the other connections have their turn.
const READS_IN_A_TURN: usize = 4;
/// With the server's tick, this is within 1 s, which is less than any server waits for the next request.
const APP_IDLES: Duration = Duration::from_millis(900);
/// Longer than the 4,000 s that load balancers allow at most.
const CLIENT_IDLES: Duration = Duration::from_mins(75);
/// How long a silent client has to close, after the app has.
const LINGER: Duration = Duration::from_secs(30);
/// A client whose connection is accepted can no longer try another Pod. So it waits this long for an app that restarts.
const APP_RESTARTS: Duration = Duration::from_secs(5);
/// A client that has just connected is about to send a request. A client that is moved away may come back until its
/// Service has dropped this Pod, and must get work done in between.
const SETTLES: Duration = Duration::from_secs(1);

/// What the server lends to a connection while that works.
pub struct Shared<'a> {
    pub registry: &'a Registry,
    pub dialer: &'a mut Dialer,
    pub buffer: &'a mut [u8],
    pub edited: &'a mut Vec<u8>,
    /// For the app's socket.
    pub token: Token,
    pub now: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Waiting,
    /// It has more to do, and no event will say so.
    Unfinished,
    Closed,
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Up,
    /// The client's next request needs a new connection.
    Retired,
    Dialling {
        since: Instant,
    },
}

pub struct Connection {
    client: End,
    app: End,
    link: Link,
    /// The app's end has had an error.
    is_app_broken: bool,
    has_closed_app_first: bool,
    conversation: Conversation,
    address: IpAddr,
    last_traffic: Instant,
    /// When it was accepted, or last took a step in moving its client away.
    last_step: Instant,
    /// The index of its port in the plan.
    pub port: usize,
}

impl Connection {
    pub fn new(client: TcpStream, port: usize, shared: &mut Shared<'_>) -> io::Result<Self> {
        let mut connection = Self {
            address: client.local_addr()?.ip().to_canonical(),
            client: End::default(),
            app: End::default(),
            link: Link::Dialling { since: shared.now },
            is_app_broken: false,
            has_closed_app_first: false,
            conversation: Conversation::default(),
            last_traffic: shared.now,
            last_step: shared.now,
            port,
        };
        connection.client.socket = Some(client);
        // The request has often arrived already.
        (connection.client.can_read, connection.client.can_write) = (true, true);
        // The app may speak first.
        connection.dial(shared);
        Ok(connection)
    }

    pub fn note(&mut self, side: Side, event: &Event) {
        self.ends(side).0.note(event);
    }

    pub fn conversation(&mut self) -> &mut Conversation {
        &mut self.conversation
    }

    /// Whether something would be lost if the app stopped now.
    pub fn is_busy(&mut self, now: Instant) -> bool {
        let is_in_use = match self.conversation.phase() {
            Phase::Fresh => now - self.last_step < SETTLES,
            phase => phase == Phase::Busy,
        };
        (is_in_use && !self.app.has_ended) || self.app.has_unsent() || self.client.has_undelivered()
    }

    /// Since when nothing has happened, if the client must expect the connection to be closed.
    pub fn idle_since(&mut self, now: Instant) -> Option<Instant> {
        (!self.is_busy(now) && !self.app.has_ended).then_some(self.last_traffic)
    }

    /// Whether time alone may change it within seconds.
    pub fn needs_ticks(&self) -> bool {
        match self.link {
            Link::Dialling { .. } => true,
            Link::Up => self.conversation.phase() == Phase::Resting || self.client.has_unsent(),
            Link::Retired => false,
        }
    }

    /// Moves all that can be moved.
    pub fn work(&mut self, shared: &mut Shared<'_>) -> Progress {
        if matches!(self.link, Link::Dialling { .. }) && self.app.can_write && !self.finish_dialling(shared) {
            return self.abort();
        }
        // The app's side first, so that a request is not written to a connection that the app has closed.
        let progress = self.pump(Side::App, shared);
        if progress == Progress::Closed {
            return progress;
        }
        self.retire_if_idle(shared);
        let progress = progress.max(self.pump(Side::Client, shared));
        if self.link == Link::Retired && self.app.has_unsent() {
            self.link = Link::Dialling { since: shared.now };
            self.dial(shared);
        }
        progress.max(self.wind_up(shared))
    }

    pub fn tick(&mut self, shared: &mut Shared<'_>) -> Progress {
        let silence = shared.now - self.last_traffic;
        match self.link {
            Link::Dialling { since } if self.app.socket.is_none() => {
                if shared.now - since > APP_RESTARTS {
                    return self.abort();
                }
                self.dial(shared);
            }
            Link::Retired if silence > CLIENT_IDLES => return Progress::Closed,
            _ if self.client.is_shut && silence > LINGER => return Progress::Closed,
            _ => self.retire_if_idle(shared),
        }
        Progress::Waiting
    }

    /// Takes the next step in moving an HTTP/2 or WebSocket client away, if it is time for one.
    pub fn nudge(&mut self, shared: &mut Shared<'_>) -> Option<Progress> {
        if !self.conversation.awaits_nudge() || shared.now - self.last_step < SETTLES {
            return None;
        }
        self.last_step = shared.now;
        let sent = self.client.send(self.conversation.nudge(shared.edited));
        Some(if sent.is_ok() { self.wind_up(shared) } else { self.abort() })
    }

    pub fn close(mut self, shared: &mut Shared<'_>) {
        self.close_app(shared);
    }

    /// The end that `from` names, and the other.
    fn ends(&mut self, from: Side) -> (&mut End, &mut End) {
        match from {
            Side::Client => (&mut self.client, &mut self.app),
            Side::App => (&mut self.app, &mut self.client),
        }
    }

    /// If it fails, the next tick tries again.
    fn dial(&mut self, shared: &mut Shared<'_>) {
        self.app.socket = shared.dialer.dial(self.address, shared.now).ok().and_then(|mut socket| {
            let interest = Interest::READABLE | Interest::WRITABLE;
            shared.registry.register(&mut socket, shared.token, interest).ok().map(|()| socket)
        });
        // Within a Pod, the handshake is usually over when the call returns.
        self.app.can_write = self.app.socket.as_ref().is_some_and(|socket| socket.peer_addr().is_ok());
    }

    /// False if the client is to be turned away.
    fn finish_dialling(&mut self, shared: &mut Shared<'_>) -> bool {
        let error = self.app.socket.as_ref().filter(|_| self.app.has_hung_up).and_then(|it| it.take_error().ok()?);
        match error.map(|error| error.kind()) {
            Some(io::ErrorKind::ConnectionRefused | io::ErrorKind::TimedOut) => {
                self.app.detach();
                shared.dialer.has_reached_app && !shared.dialer.has_app_left
            }
            error => {
                (self.link, self.is_app_broken, shared.dialer.has_reached_app) = (Link::Up, error.is_some(), true);
                true
            }
        }
    }

    fn retire_if_idle(&mut self, shared: &mut Shared<'_>) {
        if self.link == Link::Up && shared.now - self.last_traffic >= APP_IDLES && !self.app.can_read {
            let phase = self.conversation.phase();
            if self.is_retirable() || (phase == Phase::Fresh && shared.dialer.speaks_http1 && self.is_whole()) {
                self.retire(shared);
            }
        }
    }

    fn is_retirable(&self) -> bool {
        self.conversation.phase() == Phase::Resting && self.is_whole()
    }

    fn is_whole(&self) -> bool {
        !self.app.has_unsent() && !self.app.has_ended && !self.client.has_ended
    }

    fn retire(&mut self, shared: &mut Shared<'_>) {
        self.close_app(shared);
        (self.link, self.is_app_broken) = (Link::Retired, false);
    }

    fn close_app(&mut self, shared: &mut Shared<'_>) {
        let is_first = self.has_closed_app_first || !self.app.has_hung_up;
        if let Some(socket) = self.app.detach().filter(|_| is_first) {
            shared.dialer.closed_first(&socket, shared.now);
        }
    }

    fn abort(&mut self) -> Progress {
        self.client.reset_on_close();
        self.app.reset_on_close();
        self.app.detach();
        Progress::Closed
    }

    /// Carries bytes from one side to the other, until one of them is not ready.
    fn pump(&mut self, side: Side, shared: &mut Shared<'_>) -> Progress {
        for _ in 0..READS_IN_A_TURN {
            let flushed = self.ends(side).1.flush();
            if !self.survives(side, &flushed) {
                return self.abort();
            }
            let (from, to) = self.ends(side);
            let is_full = to.has_unsent() || (to.socket.is_some() && !to.can_write && !to.is_shut);
            if !from.can_read || from.has_ended || is_full {
                return Progress::Waiting;
            }
            let bulk = if from.is_streaming { self.conversation.opaque_bytes(side).min(BULK_BYTES) } else { 0 };
            let is_open =
                if bulk > READ_BYTES { self.carry_bulk(side, bulk, shared) } else { self.carry(side, shared) };
            if !is_open {
                return self.abort();
            }
        }
        Progress::Unfinished
    }

    /// False if the connection is to be reset. The same goes for the next three functions.
    fn carry(&mut self, side: Side, shared: &mut Shared<'_>) -> bool {
        let input = self.ends(side).0.read(&mut shared.buffer[..READ_BYTES]);
        let Input::Bytes(count) = input else { return self.take_no_bytes(side, &input, shared) };
        self.note_traffic(side, shared.now);
        let bytes = self.conversation.carry(side, &shared.buffer[..count], shared.edited);
        if side == Side::App {
            let is_resting = self.conversation.phase() == Phase::Resting;
            shared.dialer.speaks_http1 |= is_resting;
            shared.dialer.last_answer = Some(shared.now);
            self.client.is_ending =
                self.app.has_sent_fin && !self.app.is_streaming && !is_resting && !self.is_app_broken;
        }
        let sent = self.ends(side).1.send(bytes);
        self.survives(side, &sent)
    }

    fn carry_bulk(&mut self, side: Side, most: usize, shared: &mut Shared<'_>) -> bool {
        let (from, to) = self.ends(side);
        let input = from.peek(&mut shared.buffer[..most]);
        let Input::Bytes(count) = input else { return self.take_no_bytes(side, &input, shared) };
        let written = to.write(&shared.buffer[..count]);
        let taken = &mut shared.buffer[..*written.as_ref().unwrap_or(&count)];
        from.can_read |= taken.len() < count;
        from.is_streaming = count >= READ_BYTES;
        self.conversation.carry(side, taken, shared.edited);
        self.note_traffic(side, shared.now);
        self.ends(side).0.discard(taken).is_ok() && self.survives(side, &written)
    }

    /// Bytes that go nowhere do not keep a connection open.
    fn note_traffic(&mut self, from: Side, now: Instant) {
        if !self.ends(from).1.is_shut {
            self.last_traffic = now;
        }
    }

    /// An app may close while a request is still being written, and have sent an answer that says why.
    fn survives<T>(&mut self, from: Side, written: &io::Result<T>) -> bool {
        self.is_app_broken |= written.is_err() && from == Side::Client;
        written.is_ok() || from == Side::Client
    }

    fn take_no_bytes(&mut self, side: Side, input: &Input, shared: &mut Shared<'_>) -> bool {
        let is_reset = matches!(input, Input::Reset) || (side == Side::App && self.is_app_broken);
        match side {
            _ if matches!(input, Input::Nothing) => true,
            Side::App if self.is_retirable() => {
                self.retire(shared);
                true
            }
            // Where the framing shows a cut, the client gets the rest of what the app has sent, which a reset would drop.
            _ if is_reset && (side == Side::Client || self.conversation.ends_by_closing()) => false,
            _ => {
                self.ends(side).0.has_ended = true;
                let held = self.conversation.take_held(side);
                let sent = self.ends(side).1.send(&held);
                self.survives(side, &sent)
            }
        }
    }

    /// Passes on the end of each stream, after its last byte.
    fn wind_up(&mut self, shared: &mut Shared<'_>) -> Progress {
        let is_over = self.conversation.phase() == Phase::Over || (self.link == Link::Retired && self.client.has_ended);
        if is_over && !self.app.has_unsent() && !self.app.has_ended {
            self.close_app(shared);
            (self.link, self.app.has_ended, self.app.is_shut) = (Link::Up, true, true);
        }
        let is_done_with_app = self.client.has_ended && !self.app.has_unsent();
        let is_done_with_client = self.app.has_ended && !self.client.has_unsent();
        if is_done_with_app && is_done_with_client {
            return Progress::Closed;
        } else if is_done_with_client && self.is_app_broken && self.conversation.ends_by_closing() {
            // A client that only writes has no other way to learn that the app has gone.
            return self.abort();
        } else if is_done_with_app && self.link == Link::Up {
            self.has_closed_app_first |= !self.app.has_hung_up;
            self.app.shut();
        } else if is_done_with_client {
            // Closing with unread input would reset the connection, and the client could lose its last response.
            self.client.shut();
        }
        Progress::Waiting
    }
}
