//! Follows where the messages of one connection begin and end. It does no I/O, and has no clock.
//!
//! Until [`Conversation::leave`], it only watches: every byte is passed on at once. What it cannot follow with certainty,
//! it stops following, so it never disagrees with the app about where a request ends.

mod body;
mod head;
mod http1;
mod http2;
mod output;
#[cfg(test)]
mod tests;
mod websocket;

use self::{
    http1::{Http1, Upgrade},
    http2::{Http2, PREFACE},
    output::{Lost, Output},
    websocket::WebSocket,
};

/// No HTTP/1.1 method in use starts as HTTP/2's preface does.
const PREFACE_SHOWS_AFTER: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Client,
    App,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Neither side has said anything.
    Fresh,
    Busy,
    /// Between two HTTP/1.1 exchanges. The next may go over another connection to the app.
    Resting,
    /// Nothing is in progress, but the app keeps state for this connection.
    Idle,
    /// The client has been told to go, and has had all its answers.
    Over,
}

#[derive(Debug)]
enum Protocol {
    /// The client has sent this much of HTTP/2's preface.
    Unknown(usize),
    Http1(Http1),
    Http2(Box<Http2>),
    WebSocket(WebSocket),
    /// With what was being held back from each side.
    Blind([Vec<u8>; 2]),
}

#[derive(Debug)]
pub struct Conversation {
    protocol: Protocol,
    is_leaving: bool,
    /// The client has been told that no further request is served, so it may send them elsewhere.
    ignores_client: bool,
    has_new_work: bool,
}

impl Default for Conversation {
    fn default() -> Self {
        Self { protocol: Protocol::Unknown(0), is_leaving: false, ignores_client: false, has_new_work: false }
    }
}

impl Conversation {
    /// Takes the next bytes of one side, and returns those to pass to the other.
    pub fn carry<'a>(&mut self, from: Side, bytes: &'a [u8], edited: &'a mut Vec<u8>) -> &'a [u8] {
        edited.clear();
        let mut output = Output::new(self.is_leaving.then_some(edited));
        let mut rest = bytes;
        while !rest.is_empty() {
            match self.step(from, rest, &mut output) {
                Ok(count) => rest = &rest[count..],
                Err(Lost) => self.go_blind(),
            }
        }
        if self.is_leaving { edited } else { bytes }
    }

    /// From now on, the next HTTP/1.1 response is the last, and [`Self::nudge`] may be called.
    pub fn leave(&mut self) {
        self.is_leaving = true;
    }

    pub fn awaits_nudge(&self) -> bool {
        self.is_open_websocket() || matches!(&self.protocol, Protocol::Http2(http2) if http2.awaits_nudge())
    }

    /// Takes the next step in moving an HTTP/2 or WebSocket client away, and returns what to send to it. In the middle
    /// of a frame that is nothing, and the step follows the frame.
    pub fn nudge<'a>(&mut self, edited: &'a mut Vec<u8>) -> &'a [u8] {
        edited.clear();
        let mut output = Output::new(Some(edited));
        match &mut self.protocol {
            Protocol::Http2(http2) if self.is_leaving => http2.nudge(&mut output),
            Protocol::WebSocket(websocket) if self.is_leaving => {
                websocket.close(&mut output);
                // The app must still get the client's last messages.
                self.has_new_work = true;
            }
            _ => {}
        }
        edited
    }

    /// What has been held back from this side, to pass on when its stream ends.
    pub fn take_held(&mut self, from: Side) -> Vec<u8> {
        match (&mut self.protocol, from) {
            (Protocol::Http1(http1), Side::App) => http1.take_held(),
            (Protocol::Http2(http2), _) => http2.take_held(from),
            (Protocol::Blind(held), _) => std::mem::take(&mut held[from as usize]),
            _ => Vec::new(),
        }
    }

    /// Whether a request other than a health check has come since the last call.
    pub fn take_has_new_work(&mut self) -> bool {
        std::mem::take(&mut self.has_new_work)
    }

    pub fn phase(&self) -> Phase {
        match &self.protocol {
            Protocol::Unknown(0) => Phase::Fresh,
            Protocol::Unknown(_) | Protocol::Blind(_) => Phase::Busy,
            Protocol::Http1(http1) => http1.phase(),
            Protocol::Http2(http2) => http2.phase(),
            Protocol::WebSocket(websocket) => websocket.phase(),
        }
    }

    pub fn is_open_websocket(&self) -> bool {
        matches!(&self.protocol, Protocol::WebSocket(websocket) if websocket.is_open())
    }

    /// Whether the client may take the end of the stream for the end of a whole answer.
    pub fn ends_by_closing(&self) -> bool {
        self.opaque_bytes(Side::App) == usize::MAX || matches!(self.protocol, Protocol::Unknown(_))
    }

    /// How many of this side's next bytes are sure to be passed on as they are, with nothing put between or after them.
    pub fn opaque_bytes(&self, from: Side) -> usize {
        match (&self.protocol, from) {
            (_, Side::Client) if self.ignores_client => 0,
            (Protocol::Http1(http1), _) => usize::try_from(http1.opaque_bytes(from)).unwrap_or(usize::MAX),
            (Protocol::Blind(held), _) if held[from as usize].is_empty() => usize::MAX,
            _ => 0,
        }
    }

    /// Returns how many bytes it has taken. After an error it has passed on none of them.
    fn step(&mut self, from: Side, bytes: &[u8], output: &mut Output<'_>) -> Result<usize, Lost> {
        match (&mut self.protocol, from) {
            (_, Side::Client) if self.ignores_client => Ok(bytes.len()),
            (&mut Protocol::Unknown(matched), _) => self.recognize(matched, from, bytes, output),
            (Protocol::Http1(http1), _) => {
                let count = match from {
                    Side::Client => http1.follow_requests(bytes, output, &mut self.has_new_work)?,
                    Side::App => http1.follow_responses(bytes, output)?,
                };
                self.ignores_client = http1.has_had_last_request();
                match http1.upgrade {
                    Some(Upgrade::WebSocket) => self.protocol = Protocol::WebSocket(WebSocket::default()),
                    Some(Upgrade::Http2) => self.protocol = Protocol::Http2(Http2::after_upgrade().into()),
                    Some(Upgrade::Unknown) => self.go_blind(),
                    None => {}
                }
                Ok(count)
            }
            (Protocol::Http2(http2), Side::Client) => http2.follow_client(bytes, output, &mut self.has_new_work),
            (Protocol::Http2(http2), Side::App) => http2.follow_app(bytes, output),
            (Protocol::WebSocket(websocket), Side::App) => Ok(websocket.follow_app(bytes, output)),
            (Protocol::WebSocket(_) | Protocol::Blind(_), _) => {
                output.pass(&self.take_held(from));
                Ok(output.pass(bytes))
            }
        }
    }

    /// An app that speaks first may be an HTTP/2 server, with its settings.
    fn recognize(&mut self, matched: usize, from: Side, bytes: &[u8], output: &mut Output<'_>) -> Result<usize, Lost> {
        if from == Side::App || matched == PREFACE_SHOWS_AFTER {
            self.protocol = Protocol::Http2(Http2::new(matched).into());
        } else if bytes[0] == PREFACE[matched] {
            self.protocol = Protocol::Unknown(matched + 1);
            return Ok(output.pass(&bytes[..1]));
        } else {
            let mut http1 = Http1::default();
            if matched > 0 {
                http1.follow_requests(&PREFACE[..matched], &mut Output::new(None), &mut false)?;
            }
            self.protocol = Protocol::Http1(http1);
        }
        Ok(0)
    }

    fn go_blind(&mut self) {
        self.protocol = Protocol::Blind([Side::Client, Side::App].map(|side| self.take_held(side)));
        self.has_new_work = true;
    }
}
