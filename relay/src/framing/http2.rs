//! HTTP/2 and gRPC: counts the open streams, and moves the client away with two GOAWAY frames.
//!
//! The first GOAWAY refuses no stream, and a PING follows it. When the PING has come back, every stream that the client
//! opened before it saw the GOAWAY has arrived. So the second can name the last stream, and refuses none either.

use std::collections::VecDeque;

use super::{
    Phase, Side,
    output::{Lost, Output, take},
};

pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const PING_DATA: [u8; 8] = *b"ml-relay";
const LAST_POSSIBLE_STREAM: u32 = u32::MAX >> 1;
/// Servers allow a few hundred.
const MOST_STREAMS: usize = 4096;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const PUSH_PROMISE: u8 = 5;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
const CONTINUATION: u8 = 9;
const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;

const HEADER_BYTES: usize = 9;

/// The start of a frame: its header, and for a PING or GOAWAY the first 8 bytes of its payload.
#[derive(Clone, Copy, Debug, Default)]
struct Start {
    bytes: [u8; HEADER_BYTES + 8],
    length: usize,
}

impl Start {
    fn new(kind: u8, payload: [u8; 8]) -> Self {
        let mut bytes = [0; HEADER_BYTES + 8];
        (bytes[2], bytes[3]) = (8, kind);
        bytes[HEADER_BYTES..].copy_from_slice(&payload);
        Self { bytes, length: bytes.len() }
    }

    fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    fn number_at(&self, at: usize) -> u32 {
        u32::from_be_bytes([0, 1, 2, 3].map(|offset| self.bytes[at + offset]))
    }

    fn payload_bytes(&self) -> u32 {
        self.number_at(0) >> 8
    }

    fn kind(&self) -> u8 {
        self.bytes[3]
    }

    fn has(&self, flag: u8) -> bool {
        self.bytes[4] & flag != 0
    }

    fn stream(&self) -> u32 {
        self.number_at(5) & LAST_POSSIBLE_STREAM
    }

    fn wanted_length(&self) -> usize {
        let has_more = self.length >= HEADER_BYTES && matches!(self.kind(), PING | GOAWAY) && self.payload_bytes() >= 8;
        if has_more { self.bytes.len() } else { HEADER_BYTES }
    }

    fn is_goaway(&self) -> bool {
        self.kind() == GOAWAY && self.length > HEADER_BYTES
    }

    fn last_stream(&self) -> u32 {
        self.number_at(HEADER_BYTES) & LAST_POSSIBLE_STREAM
    }

    fn with_last_stream(mut self, stream: u32) -> Self {
        self.bytes[HEADER_BYTES..][..4].copy_from_slice(&stream.to_be_bytes());
        self
    }
}

/// The frames of one side.
#[derive(Debug, Default)]
struct Frames {
    start: Start,
    /// None of the start has been passed on, so the frame can still be changed or dropped.
    is_held: bool,
    /// Of the payload.
    left: u64,
    is_dropped: bool,
}

impl Frames {
    fn is_between(&self) -> bool {
        self.start.length == 0 && self.left == 0
    }

    /// Returns how many bytes it has taken, and the start of a frame once that is whole.
    fn follow(&mut self, bytes: &[u8], output: &mut Output<'_>) -> (usize, Option<Start>) {
        if self.left > 0 {
            let part = take(bytes, &mut self.left);
            return (if self.is_dropped { part.len() } else { output.pass(part) }, None);
        } else if self.start.length == 0 {
            self.is_held = output.can_edit();
        }
        let part = &bytes[..bytes.len().min(self.start.wanted_length() - self.start.length)];
        self.start.bytes[self.start.length..][..part.len()].copy_from_slice(part);
        self.start.length += if self.is_held { part.len() } else { output.pass(part) };
        let is_whole = self.start.length == self.start.wanted_length();
        (part.len(), is_whole.then(|| std::mem::take(&mut self.start)))
    }

    /// Follows each whole start.
    fn begin(&mut self, start: &Start, is_wanted: bool, output: &mut Output<'_>) {
        self.left = u64::from(start.payload_bytes()) - (start.length - HEADER_BYTES) as u64;
        self.is_dropped = self.is_held && !is_wanted;
        if self.is_held && is_wanted {
            output.pass(start.as_bytes());
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Leaving {
    #[default]
    Staying,
    WantsFirstGoaway,
    AwaitsPing,
    HasPing,
    WantsLastGoaway,
    /// With the last stream that is served.
    Done(u32),
}

#[derive(Debug, Default)]
pub struct Http2 {
    /// How much of it the client has sent.
    preface: usize,
    client: Frames,
    app: Frames,
    has_settings: bool,
    /// No other frame may come between the parts of the app's headers.
    is_in_headers: bool,
    /// In ascending order.
    open: VecDeque<u32>,
    has_uncounted_streams: bool,
    newest_stream: u32,
    /// Of the last GOAWAY that the client has been sent. A later one must not have a higher number.
    announced: Option<u32>,
    leaving: Leaving,
}

impl Http2 {
    pub fn new(preface: usize) -> Self {
        Self { preface, ..Self::default() }
    }

    /// The request that asked for the upgrade is the first stream.
    pub fn after_upgrade() -> Self {
        Self { open: [1].into(), newest_stream: 1, ..Self::default() }
    }

    pub fn phase(&self) -> Phase {
        let is_sending = !self.app.is_between() || self.is_in_headers;
        if !self.open.is_empty() || self.has_uncounted_streams || is_sending {
            Phase::Busy
        } else if matches!(self.leaving, Leaving::Done(_)) {
            Phase::Over
        } else {
            Phase::Idle
        }
    }

    pub fn take_held(&mut self, from: Side) -> Vec<u8> {
        let frames = if from == Side::Client { &mut self.client } else { &mut self.app };
        if std::mem::take(&mut frames.is_held) { frames.start.as_bytes().to_vec() } else { Vec::new() }
    }

    pub fn awaits_nudge(&self) -> bool {
        matches!(self.leaving, Leaving::Staying | Leaving::HasPing)
            && self.has_settings
            && self.preface == PREFACE.len()
    }

    pub fn nudge(&mut self, output: &mut Output<'_>) {
        if self.awaits_nudge() {
            let is_first = self.leaving == Leaving::Staying;
            self.leaving = if is_first { Leaving::WantsFirstGoaway } else { Leaving::WantsLastGoaway };
            self.say_goaway(output);
        }
    }

    pub fn follow_client(
        &mut self,
        bytes: &[u8],
        output: &mut Output<'_>,
        has_new_work: &mut bool,
    ) -> Result<usize, Lost> {
        if self.preface < PREFACE.len() {
            let part = &bytes[..bytes.len().min(PREFACE.len() - self.preface)];
            self.preface += PREFACE[self.preface..].starts_with(part).then_some(part.len()).ok_or(Lost)?;
            return Ok(output.pass(part));
        }
        let (count, start) = self.client.follow(bytes, output);
        let Some(start) = start else { return Ok(count) };
        let is_our_ping = start.kind() == PING && start.has(ACK) && start.bytes[HEADER_BYTES..] == PING_DATA;
        let is_wanted = match self.leaving {
            // Some servers end a connection on which they get an answer that they have not asked for.
            Leaving::AwaitsPing if is_our_ping => {
                self.leaving = Leaving::HasPing;
                false
            }
            // The client has been told that such a stream was not served, and may send it again elsewhere.
            Leaving::Done(last) => start.stream() <= last || start.stream() % 2 == 0,
            _ => true,
        };
        if start.kind() == HEADERS && start.stream() > self.newest_stream && is_wanted {
            self.open_stream(start.stream());
            *has_new_work = true;
        } else if start.kind() == RST_STREAM {
            self.close_stream(start.stream());
        }
        self.client.begin(&start, is_wanted, output);
        Ok(count)
    }

    pub fn follow_app(&mut self, bytes: &[u8], output: &mut Output<'_>) -> Result<usize, Lost> {
        if !self.has_settings && !may_start_settings(self.app.start.length, bytes) {
            return Err(Lost);
        }
        let (count, start) = self.app.follow(bytes, output);
        if let Some(mut start) = start {
            self.has_settings = true;
            self.is_in_headers =
                matches!(start.kind(), HEADERS | PUSH_PROMISE | CONTINUATION) && !start.has(END_HEADERS);
            if start.kind() == RST_STREAM || (matches!(start.kind(), DATA | HEADERS) && start.has(END_STREAM)) {
                self.close_stream(start.stream());
            } else if start.is_goaway() {
                let last = self.announce(start.last_stream());
                if last != start.last_stream() && self.leaving != Leaving::Staying {
                    start = start.with_last_stream(last);
                }
            }
            self.app.begin(&start, true, output);
        }
        self.say_goaway(output);
        Ok(count)
    }

    fn open_stream(&mut self, stream: u32) {
        self.newest_stream = stream;
        if self.open.len() == MOST_STREAMS {
            self.has_uncounted_streams = true;
        } else if self.announced.is_none_or(|last| stream <= last) {
            self.open.push_back(stream);
        }
    }

    fn close_stream(&mut self, stream: u32) {
        if let Ok(at) = self.open.binary_search(&stream) {
            self.open.remove(at);
        }
    }

    /// Returns the number that a GOAWAY may have.
    fn announce(&mut self, wanted: u32) -> u32 {
        let last = *self.announced.insert(self.announced.map_or(wanted, |earlier| earlier.min(wanted)));
        self.open.retain(|stream| *stream <= last);
        last
    }

    fn say_goaway(&mut self, output: &mut Output<'_>) {
        let goaway = |last| Start::new(GOAWAY, [0; 8]).with_last_stream(last);
        match self.leaving {
            _ if !self.app.is_between() || self.is_in_headers => {}
            Leaving::WantsFirstGoaway => {
                output.pass(goaway(self.announce(LAST_POSSIBLE_STREAM)).as_bytes());
                output.pass(Start::new(PING, PING_DATA).as_bytes());
                self.leaving = Leaving::AwaitsPing;
            }
            Leaving::WantsLastGoaway => {
                output.pass(goaway(self.announce(self.newest_stream)).as_bytes());
                self.leaving = Leaving::Done(self.newest_stream);
            }
            _ => {}
        }
    }
}

/// Whether the bytes, from this offset, fit the header of a server's first frame: small settings for the connection.
fn may_start_settings(offset: usize, bytes: &[u8]) -> bool {
    let header = [Some(0), None, None, Some(SETTINGS), Some(0), Some(0), Some(0), Some(0), Some(0)];
    header[offset..].iter().zip(bytes).all(|(wanted, byte)| wanted.is_none_or(|wanted| wanted == *byte))
}
