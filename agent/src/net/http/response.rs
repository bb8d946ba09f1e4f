//! How much of a response is read, and whether it passes.

use std::{future::poll_fn, pin::Pin};

use hyper::{
    HeaderMap, StatusCode,
    body::{Body as _, Incoming},
    header::TRANSFER_ENCODING,
};

use crate::{deadline::Deadline, failure::Failure};

const EXCERPT_BYTES: usize = 1024;
const KUBELET_BODY_BYTES: u64 = 10 * 1024;
const KUBELET_REDIRECT_BYTES: u64 = 2 * 1024;

/// How much of a response's body to wait for.
#[derive(Clone, Copy)]
pub struct Body {
    max_bytes: u64,
    /// The body is only discarded, so it may break off, and is not read at all if it is declared longer than the limit.
    is_optional: bool,
    deadline: Deadline,
}

impl Body {
    /// As in the kubelet's probes. The caller sets the deadline.
    pub const PROBE: Self = Self { max_bytes: KUBELET_BODY_BYTES, is_optional: false, deadline: Deadline::NEVER };
    /// As in the kubelet's hooks, where an app can hold back its SIGTERM by answering slowly.
    pub const NATIVE_HOOK: Self = Self { is_optional: true, ..Self::PROBE };
    pub(super) const REDIRECT: Self = Self { max_bytes: KUBELET_REDIRECT_BYTES, ..Self::NATIVE_HOOK };

    /// With a deadline here, the part of the body that did arrive can be logged.
    pub fn whole(deadline: Deadline) -> Self {
        Self { max_bytes: u64::MAX, is_optional: false, deadline }
    }

    fn bytes_to_read(self, declared: Option<u64>) -> u64 {
        if self.is_optional && declared.is_some_and(|length| length > self.max_bytes) { 0 } else { self.max_bytes }
    }
}

pub struct Response {
    pub status: StatusCode,
    /// The start of the body.
    pub excerpt: Vec<u8>,
    ending: Ending,
}

#[derive(Clone, Copy)]
enum Ending {
    Finished,
    Broken,
    TimedOut,
}

impl Response {
    pub(super) async fn read(status: StatusCode, mut incoming: Incoming, body: Body) -> Self {
        let mut excerpt = Vec::new();
        let mut remaining = body.bytes_to_read(incoming.size_hint().exact());
        let read_body = async {
            while remaining > 0 {
                let data = match poll_fn(|context| Pin::new(&mut incoming).poll_frame(context)).await {
                    Some(Ok(frame)) => frame.into_data().unwrap_or_default(),
                    Some(Err(_)) if !body.is_optional => return Ending::Broken,
                    _ => break,
                };
                excerpt.extend(data.iter().take(EXCERPT_BYTES - excerpt.len()));
                remaining = remaining.saturating_sub(data.len() as u64);
            }
            Ending::Finished
        };
        let ending = body.deadline.limit(read_body).await.unwrap_or(Ending::TimedOut);
        Self { status, excerpt, ending }
    }

    pub fn passed(&self) -> Result<(), Failure> {
        let bad_status = (!(200..400).contains(&self.status.as_u16())).then_some(Failure::Status(self.status));
        match self.ending {
            Ending::Finished => bad_status.map_or(Ok(()), Err),
            Ending::Broken => Err(bad_status.unwrap_or(Failure::IncompleteBody)),
            Ending::TimedOut => Err(Failure::timed_out(bad_status.or(Some(Failure::IncompleteBody)))),
        }
    }
}

/// The kubelet knows only `chunked`, given once.
pub(super) fn check_encoding(headers: &HeaderMap) -> Result<(), Failure> {
    let mut encodings = headers.get_all(TRANSFER_ENCODING).iter();
    let is_known = encodings.next().is_none_or(|first| first.as_bytes().eq_ignore_ascii_case(b"chunked"));
    if is_known && encodings.next().is_none() { Ok(()) } else { Err(Failure::UnknownEncoding) }
}
