//! Reads the heads of HTTP/1.1 messages, which may arrive in parts.

use std::{borrow::Cow, mem::MaybeUninit};

use httparse::{Header, ParserConfig, Status};
use memchr::memmem;

use super::{body::Body, output::Lost};

/// More than servers accept by default.
const MOST_BYTES: usize = 64 << 10;
const MOST_HEADERS: usize = 256;
/// Their requests go on while the Pod stops, and nothing depends on the answers.
const CHECKERS: [&[u8]; 7] = [
    b"kube-probe/",
    b"ELB-HealthChecker/",
    b"GoogleHC/",
    b"Envoy/HC",
    b"Consul Health Check",
    b"Prometheus/",
    b"vm_promscrape",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Head,
    Connect,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upgrade {
    WebSocket,
    Http2,
    Unknown,
}

/// What the headers of a request or a response say.
#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a header")]
pub struct Fields {
    /// `None` if no header says where the body ends.
    pub body: Option<Body>,
    pub keeps_alive: bool,
    pub upgrade: Option<Upgrade>,
    pub expects_continue: bool,
    /// NTLM and Negotiate authenticate the connection, not the request.
    pub authenticates_connection: bool,
    pub is_check: bool,
}

/// A head's length, the part of its first line that matters, and its fields.
pub type Parsed<T> = (usize, T, Fields);

/// `None` if the head is not complete.
pub fn request(bytes: &[u8]) -> Result<Option<Parsed<Method>>, Lost> {
    let mut headers = [const { MaybeUninit::uninit() }; MOST_HEADERS];
    let mut head = httparse::Request::new(&mut []);
    let Status::Complete(length) = head.parse_with_uninit_headers(bytes, &mut headers).map_err(|_| Lost)? else {
        return Ok(None);
    };
    let method = match head.method {
        Some("HEAD") => Method::Head,
        Some("CONNECT") => Method::Connect,
        _ => Method::Other,
    };
    Ok(Some((length, method, fields(&bytes[..length], head.version, head.headers)?)))
}

pub fn response(bytes: &[u8]) -> Result<Option<Parsed<u16>>, Lost> {
    let mut headers = [const { MaybeUninit::uninit() }; MOST_HEADERS];
    let mut head = httparse::Response::new(&mut []);
    let status = ParserConfig::default().parse_response_with_uninit_headers(&mut head, bytes, &mut headers);
    let Status::Complete(length) = status.map_err(|_| Lost)? else { return Ok(None) };
    Ok(Some((length, head.code.ok_or(Lost)?, fields(&bytes[..length], head.version, head.headers)?)))
}

/// Gives up on all that two parsers could read differently.
fn fields(head: &[u8], minor_version: Option<u8>, headers: &[Header<'_>]) -> Result<Fields, Lost> {
    let count = |wanted| memchr::memchr_iter(wanted, head).count();
    let lines = headers.len() + 2;
    if head.len() > MOST_BYTES || count(b'\r') != lines || count(b'\n') != lines {
        return Err(Lost);
    }
    let is_1_1 = minor_version == Some(1);
    let (mut fields, mut closes) = (Fields { keeps_alive: is_1_1, ..Fields::default() }, false);
    for &Header { name, value } in headers {
        let is = |wanted: &str| name.eq_ignore_ascii_case(wanted);
        let has =
            |wanted: &[u8]| value.split(|byte| *byte == b',').any(|it| it.trim_ascii().eq_ignore_ascii_case(wanted));
        if is("content-length") || is("transfer-encoding") {
            let body = if is("content-length") {
                decimal(value).map(Body::sized)
            } else {
                (is_1_1 && value.eq_ignore_ascii_case(b"chunked")).then_some(Body::CHUNKED)
            };
            if fields.body.replace(body.ok_or(Lost)?).is_some() {
                return Err(Lost);
            }
        } else if is("connection") {
            closes |= has(b"close");
            fields.keeps_alive = fields.keeps_alive || has(b"keep-alive");
        } else if is("user-agent") {
            fields.is_check = CHECKERS.iter().any(|checker| value.starts_with(checker));
        } else if is("upgrade") {
            let known = [(&b"websocket"[..], Upgrade::WebSocket), (b"h2c", Upgrade::Http2)];
            let mut named = known.into_iter().filter(|(token, _)| value.eq_ignore_ascii_case(token));
            fields.upgrade = Some(named.next().map_or(Upgrade::Unknown, |(_, upgrade)| upgrade));
        } else if is("expect") {
            fields.expects_continue = true;
        } else if is("authorization") || is("proxy-authorization") {
            let scheme = value.split(|byte| *byte == b' ').next().unwrap_or_default();
            fields.authenticates_connection |=
                scheme.eq_ignore_ascii_case(b"ntlm") || scheme.eq_ignore_ascii_case(b"negotiate");
        }
    }
    Ok(Fields { keeps_alive: fields.keeps_alive && !closes, ..fields })
}

/// Unlike `str::parse`, it takes no sign.
fn decimal(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok().filter(|_| digits.iter().all(u8::is_ascii_digit))?.parse().ok()
}

/// The part of a head that has arrived.
#[derive(Debug, Default)]
pub struct Partial(Vec<u8>);

pub struct Whole<'a, T> {
    pub head: Cow<'a, [u8]>,
    /// How many of the last bytes belong to it.
    pub taken: usize,
    pub start: T,
    pub fields: Fields,
}

impl Partial {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.0)
    }

    /// `None` if it has kept all the bytes, and needs more. After an error it has kept none of them.
    pub fn add<'a, T>(
        &mut self,
        bytes: &'a [u8],
        parse: impl Fn(&[u8]) -> Result<Option<Parsed<T>>, Lost>,
    ) -> Result<Option<Whole<'a, T>>, Lost> {
        let before = self.0.len();
        if before == 0
            && let Some((length, start, fields)) = parse(bytes)?
        {
            return Ok(Some(Whole { head: bytes[..length].into(), taken: length, start, fields }));
        }
        self.0.extend_from_slice(bytes);
        // A head that comes byte by byte must not be parsed again for each.
        let recent = &self.0[before.saturating_sub(2)..];
        let may_be_whole =
            before > 0 && [&b"\n\r\n"[..], b"\n\n"].iter().any(|end| memmem::find(recent, end).is_some());
        match if may_be_whole { parse(&self.0) } else { Ok(None) } {
            Ok(Some((length, start, fields))) => {
                self.0.truncate(length);
                Ok(Some(Whole { head: self.take().into(), taken: length - before, start, fields }))
            }
            Ok(None) if self.0.len() <= MOST_BYTES && !may_be_whole => Ok(None),
            _ => {
                self.0.truncate(before);
                Err(Lost)
            }
        }
    }
}
