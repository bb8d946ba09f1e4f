//! How much of a response is read, and whether it passes.

use std::{future::poll_fn, pin::Pin};

use hyper::{
    HeaderMap, StatusCode,
    body::{Body as _, Incoming},
    header::TRANSFER_ENCODING,
};
use lifecycle_plan::{
    check::Expect,
    gauge::{self, Gauge, Level},
};

use crate::{deadline::Deadline, failure::Failure};

const EXCERPT_BYTES: usize = 1024;
const KUBELET_BODY_BYTES: u64 = 10 * 1024;
const KUBELET_REDIRECT_BYTES: u64 = 2 * 1024;
/// How far `bodyContains` looks. Only a piece of it is in memory at a time.
const SEARCHED_BYTES: u64 = 1024 * 1024;
/// What the kubelet expects.
const ANY_SUCCESS: &Expect = &Expect { statuses: None, body_contains: None };

/// How much of a response's body to wait for, and what the response must be like.
#[derive(Clone, Copy)]
pub struct Body<'a> {
    max_bytes: u64,
    /// The body is only discarded, so it may break off, and is not read at all if it is declared longer than the limit.
    is_optional: bool,
    deadline: Deadline,
    expect: &'a Expect,
    gauge: Option<&'a Gauge>,
}

impl<'a> Body<'a> {
    /// As in the kubelet's probes. The caller sets the deadline.
    pub const PROBE: Self = Self {
        max_bytes: KUBELET_BODY_BYTES,
        is_optional: false,
        deadline: Deadline::NEVER,
        expect: ANY_SUCCESS,
        gauge: None,
    };
    /// As in the kubelet's hooks, where an app can hold back its SIGTERM by answering slowly.
    pub const NATIVE_HOOK: Self = Self { is_optional: true, ..Self::PROBE };
    pub(super) const REDIRECT: Self = Self { max_bytes: KUBELET_REDIRECT_BYTES, ..Self::NATIVE_HOOK };

    /// With a deadline here, the part of the body that did arrive can be logged.
    pub fn whole(deadline: Deadline) -> Self {
        Self { max_bytes: u64::MAX, deadline, ..Self::PROBE }
    }

    pub fn expecting(expect: &'a Expect) -> Self {
        let max_bytes = if expect.body_contains.is_some() { SEARCHED_BYTES } else { KUBELET_BODY_BYTES };
        Self { max_bytes, expect, ..Self::PROBE }
    }

    /// The gauge's reader has a limit of its own.
    pub fn with_gauge(gauge: &'a Gauge) -> Self {
        Self { max_bytes: u64::MAX, gauge: Some(gauge), ..Self::PROBE }
    }

    /// Whether this very status is wanted, so that it is the answer even if it is a redirect.
    pub(super) fn asks_for(self, status: StatusCode) -> bool {
        self.expect.lists(status.as_u16())
    }

    fn bytes_to_read(self, declared: Option<u64>) -> u64 {
        if self.is_optional && declared.is_some_and(|length| length > self.max_bytes) { 0 } else { self.max_bytes }
    }
}

pub struct Response {
    pub status: StatusCode,
    /// The start of the body.
    pub excerpt: Vec<u8>,
    /// Only with [`Body::with_gauge`].
    pub level: Option<Level>,
    is_status_allowed: bool,
    ending: Ending,
}

#[derive(Clone, Copy)]
enum Ending {
    Finished,
    WithoutText,
    Broken,
    TimedOut,
}

impl Response {
    pub(super) async fn read(status: StatusCode, mut incoming: Incoming, body: Body<'_>) -> Self {
        let is_status_allowed = body.expect.allows(status.as_u16());
        let mut search =
            body.expect.body_contains.as_deref().filter(|text| is_status_allowed && !text.is_empty()).map(Search::new);
        let (mut excerpt, mut reader, mut level) = (Vec::new(), body.gauge.map(gauge::Reader::new), None);
        let mut remaining = body.bytes_to_read(incoming.size_hint().exact());
        let read_body = async {
            while remaining > 0 {
                let data = match poll_fn(|context| Pin::new(&mut incoming).poll_frame(context)).await {
                    Some(Ok(frame)) => frame.into_data().unwrap_or_default(),
                    Some(Err(_)) if !body.is_optional => return Ending::Broken,
                    _ => break,
                };
                excerpt.extend(data.iter().take(EXCERPT_BYTES - excerpt.len()));
                let allowed = data.len().min(remaining.try_into().unwrap_or(usize::MAX));
                level = reader.as_mut().and_then(|reader| reader.read(&data));
                if level.is_some() || search.as_mut().is_some_and(|search| search.finds_in(&data[..allowed])) {
                    return Ending::Finished;
                }
                remaining -= allowed as u64;
            }
            if search.is_some() { Ending::WithoutText } else { Ending::Finished }
        };
        let ending = body.deadline.limit(read_body).await.unwrap_or(Ending::TimedOut);
        let level = level.or_else(|| Some(reader?.finish()));
        Self { status, excerpt, level, is_status_allowed, ending }
    }

    pub fn passed(&self) -> Result<(), Failure> {
        let bad_status = (!self.is_status_allowed).then_some(Failure::Status(self.status));
        match self.ending {
            Ending::Finished => bad_status.map_or(Ok(()), Err),
            Ending::WithoutText => Err(Failure::TextMissing),
            Ending::Broken => Err(bad_status.unwrap_or(Failure::IncompleteBody)),
            Ending::TimedOut => Err(Failure::timed_out(bad_status.or(Some(Failure::IncompleteBody)))),
        }
    }
}

/// Looks for a text, which is not empty, in a body that arrives in pieces.
struct Search<'a> {
    text: &'a [u8],
    /// The end of the pieces so far, where the text may have begun.
    tail: Vec<u8>,
}

impl<'a> Search<'a> {
    fn new(text: &'a str) -> Self {
        Self { text: text.as_bytes(), tail: Vec::new() }
    }

    fn finds_in(&mut self, piece: &[u8]) -> bool {
        // In small parts, so that a large piece is not copied whole.
        piece.chunks(EXCERPT_BYTES).any(|part| {
            self.tail.drain(..self.tail.len().saturating_sub(self.text.len() - 1));
            self.tail.extend(part);
            self.tail.windows(self.text.len()).any(|window| window == self.text)
        })
    }
}

/// The kubelet knows only `chunked`, given once.
pub(super) fn check_encoding(headers: &HeaderMap) -> Result<(), Failure> {
    let mut encodings = headers.get_all(TRANSFER_ENCODING).iter();
    let is_known = encodings.next().is_none_or(|first| first.as_bytes().eq_ignore_ascii_case(b"chunked"));
    if is_known && encodings.next().is_none() { Ok(()) } else { Err(Failure::UnknownEncoding) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_found_however_the_body_is_cut() {
        let body = ["x".repeat(EXCERPT_BYTES - 2), "UUP-DOWN".to_owned()].concat();
        for size in [1, 2, 3, EXCERPT_BYTES, body.len()] {
            let finds = |text| {
                let mut search = Search::new(text);
                body.as_bytes().chunks(size).any(|piece| search.finds_in(piece))
            };
            assert_eq!([finds("UP-"), finds("N"), finds("up"), finds("DOWN!")], [true, true, false, false], "{size}");
        }
    }
}
