//! HTTP/1.1: pairs responses with requests, and ends the connection with `Connection: close`.

use std::collections::VecDeque;

pub use super::head::Upgrade;
use super::{
    Phase, Side,
    body::Body,
    head::{self, Fields, Method, Partial},
    output::{Lost, Output},
};

const MOST_PIPELINED: usize = 1024;

#[derive(Clone, Copy, Debug)]
struct Request {
    method: Method,
    keeps_alive: bool,
    /// What follows it may be another protocol.
    may_switch: bool,
    /// Its client may or may not send the body, unless it is told to.
    expects_continue: bool,
}

#[derive(Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact about the connection")]
pub struct Http1 {
    request_head: Partial,
    request_body: Body,
    /// The requests whose response has not begun.
    unanswered: VecDeque<Request>,
    response_head: Partial,
    /// None of the response's head has been passed on, so it can still be changed.
    holds_head: bool,
    response_body: Body,
    /// By the last exchange.
    keeps_alive: bool,
    is_authenticated: bool,
    has_said_close: bool,
    /// What the connection has become after the last head.
    pub upgrade: Option<Upgrade>,
}

impl Http1 {
    pub fn phase(&self) -> Phase {
        let has_message = !self.request_head.is_empty() || !self.response_head.is_empty();
        if has_message || !self.unanswered.is_empty() || [self.request_body, self.response_body] != [Body::Ended; 2] {
            Phase::Busy
        } else if self.has_said_close {
            Phase::Over
        } else if self.keeps_alive && !self.is_authenticated {
            Phase::Resting
        } else {
            Phase::Idle
        }
    }

    pub fn has_had_last_request(&self) -> bool {
        self.has_said_close && self.request_body == Body::Ended
    }

    pub fn opaque_bytes(&self, from: Side) -> u64 {
        if from == Side::Client { self.request_body } else { self.response_body }.opaque_bytes()
    }

    pub fn take_held(&mut self) -> Vec<u8> {
        if self.holds_head { self.response_head.take() } else { Vec::new() }
    }

    pub fn follow_requests(
        &mut self,
        bytes: &[u8],
        output: &mut Output<'_>,
        has_new_work: &mut bool,
    ) -> Result<usize, Lost> {
        let count = if self.request_body != Body::Ended {
            self.request_body.follow(bytes)?
        } else if self.unanswered.back().is_some_and(|it| it.may_switch) || self.unanswered.len() == MOST_PIPELINED {
            return Err(Lost);
        } else if self.request_head.is_empty() && matches!(bytes[0], b'\r' | b'\n') {
            // Some clients end a body with an empty line.
            1
        } else if let Some(whole) = self.request_head.add(bytes, head::request)? {
            let Fields { body, keeps_alive, upgrade, expects_continue, authenticates_connection, is_check } =
                whole.fields;
            let may_switch = upgrade.is_some() || whole.start == Method::Connect;
            self.unanswered.push_back(Request { method: whole.start, keeps_alive, may_switch, expects_continue });
            self.request_body = body.unwrap_or_default();
            self.is_authenticated |= authenticates_connection;
            *has_new_work |= !is_check;
            whole.taken
        } else {
            bytes.len()
        };
        Ok(output.pass(&bytes[..count]))
    }

    pub fn follow_responses(&mut self, bytes: &[u8], output: &mut Output<'_>) -> Result<usize, Lost> {
        if self.response_body != Body::Ended {
            return Ok(output.pass(&bytes[..self.response_body.follow(bytes)?]));
        }
        let request = *self.unanswered.front().ok_or(Lost)?;
        if self.response_head.is_empty() {
            self.holds_head = output.can_edit();
        }
        let Some(whole) = self.response_head.add(bytes, head::response)? else {
            return Ok(if self.holds_head { bytes.len() } else { output.pass(bytes) });
        };
        let may_be_last = self.begin_response(request, whole.start, whole.fields);
        if !self.holds_head {
            output.pass(&bytes[..whole.taken]);
        } else if may_be_last {
            say_close(&whole.head, output);
            self.has_said_close = true;
        } else {
            output.pass(&whole.head);
        }
        Ok(whole.taken)
    }

    /// Whether the connection can end after this response, and lose nothing.
    fn begin_response(&mut self, request: Request, status: u16, fields: Fields) -> bool {
        let is_sending = self.unanswered.len() == 1 && self.request_body != Body::Ended;
        if status == 101 || (request.method == Method::Connect && (200..300).contains(&status)) {
            let is_clear = status == 101 && request.may_switch && !is_sending;
            self.upgrade = fields.upgrade.filter(|_| is_clear).or(Some(Upgrade::Unknown));
            return false;
        } else if status < 200 {
            self.unanswered[0].expects_continue &= status != 100;
            return false;
        }
        self.unanswered.pop_front();
        let has_body = request.method != Method::Head && status != 204 && status != 304;
        self.response_body = if has_body { fields.body.unwrap_or(Body::UntilClose) } else { Body::Ended };
        self.keeps_alive = request.keeps_alive && fields.keeps_alive;
        if is_sending && request.expects_continue {
            self.upgrade = Some(Upgrade::Unknown);
        }
        let is_in_handshake = self.is_authenticated && matches!(status, 401 | 407);
        self.unanswered.is_empty() && self.request_head.is_empty() && !is_in_handshake
    }
}

fn say_close(head: &[u8], output: &mut Output<'_>) {
    let is_replaced = |line: &[u8]| {
        let has_name = |name: &[u8]| line.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
        has_name(b"connection:") || has_name(b"keep-alive:") || line == b"\r\n"
    };
    for line in head.split_inclusive(|byte| *byte == b'\n').filter(|line| !is_replaced(line)) {
        output.pass(line);
    }
    output.pass(b"Connection: close\r\n\r\n");
}
