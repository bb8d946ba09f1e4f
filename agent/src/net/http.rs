//! HTTP/1.1 requests that behave as the kubelet's probes do.

use std::{future::poll_fn, pin::Pin};

use hyper::{
    Method, Request, StatusCode, Uri,
    body::Body as _,
    client::conn::http1,
    header::{ACCEPT, CONNECTION, CONTENT_LENGTH, HOST, LOCATION, USER_AGENT},
};
use hyper_util::rt::TokioIo;
use lifecycle_agent::{check::address, plan::HttpRequest};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};

use super::{connect, drive, tls, without_brackets};
use crate::{deadline::Deadline, failure::Failure};

const MAX_REDIRECTS: usize = 10;
const EXCERPT_BYTES: usize = 1024;
/// `%` is not among them: a path may come encoded already.
const UNFIT_FOR_URL: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'\\').add(b'^');

/// How much of an answer's body to wait for. The status decides, whether or not the body ends.
#[derive(Clone, Copy)]
pub struct Body {
    pub max_bytes: usize,
    pub deadline: Deadline,
}

impl Body {
    pub const NONE: Self = Self { max_bytes: 0, deadline: Deadline::NEVER };
}

pub struct Response {
    pub status: StatusCode,
    /// The start of the body.
    pub excerpt: Vec<u8>,
    location: Option<String>,
}

impl Response {
    pub fn passed(&self) -> Result<(), Failure> {
        if (200..400).contains(&self.status.as_u16()) { Ok(()) } else { Err(Failure::Status(self.status)) }
    }
}

pub async fn get(request: &HttpRequest, body: Body) -> Result<Response, Failure> {
    exchange(connect(request.host.as_deref(), request.port).await?, Method::GET, request, body).await
}

/// Sends `request` over `stream`, and follows redirects that stay on its host.
pub async fn exchange(
    mut stream: TcpStream,
    method: Method,
    request: &HttpRequest,
    body: Body,
) -> Result<Response, Failure> {
    let mut request = request.clone();
    let host = match request.host.as_deref().filter(|host| !host.is_empty()) {
        Some(host) => without_brackets(host).to_owned(),
        None => stream.peer_addr()?.ip().to_string(),
    };
    for _ in 0..=MAX_REDIRECTS {
        let message = build(&method, &host, &request)?;
        let response = if request.https {
            send(Box::new(tls::handshake(stream, &host).await?), message, body).await?
        } else {
            send(Box::new(stream), message, body).await?
        };
        // After a POST, the other codes say that the work is done and where to look at it.
        let redirects = matches!((response.status.as_u16(), &method), (307 | 308, _) | (301..=303, &Method::GET));
        match response.location.as_deref().filter(|_| redirects).and_then(|to| redirected(&request, &host, to)) {
            Some(next) => request = next,
            None => return Ok(response),
        }
        stream = connect(Some(&host), request.port).await?;
    }
    Err(Failure::TooManyRedirects)
}

fn build(method: &Method, host: &str, request: &HttpRequest) -> Result<Request<String>, Failure> {
    let body = request.body.clone().unwrap_or_default();
    let mut defaults = vec![
        (HOST, address(Some(host), request.port)),
        (USER_AGENT, concat!("lifecycle-agent/", env!("CARGO_PKG_VERSION")).to_owned()),
        (ACCEPT, "*/*".to_owned()),
        (CONNECTION, "close".to_owned()),
    ];
    if method == Method::POST {
        defaults.push((CONTENT_LENGTH, body.len().to_string()));
    }
    let mut message = Request::builder().method(method).uri(target(&request.path));
    for (name, value) in defaults {
        if !request.headers.iter().any(|(given, _)| given.eq_ignore_ascii_case(name.as_str())) {
            message = message.header(name, value);
        }
    }
    for (name, value) in &request.headers {
        message = message.header(name, value);
    }
    Ok(message.body(body)?)
}

fn target(path: &str) -> String {
    let path = path.split('#').next().unwrap_or_default();
    format!("/{}", utf8_percent_encode(path.strip_prefix('/').unwrap_or(path), UNFIT_FOR_URL))
}

/// `None` if `location` leaves the host, and so would take the request's headers elsewhere.
fn redirected(request: &HttpRequest, host: &str, location: &str) -> Option<HttpRequest> {
    let mut next = request.clone();
    let scheme = if request.https { "https" } else { "http" };
    let location = if location.starts_with("//") { format!("{scheme}:{location}") } else { location.to_owned() };
    let path = request.path.split('?').next().unwrap_or_default();
    if location.split(['/', '?']).next().is_some_and(|first| first.ends_with(':')) {
        let uri: Uri = location.parse().ok()?;
        if !without_brackets(uri.host()?).eq_ignore_ascii_case(host) {
            return None;
        }
        next.https = uri.scheme_str()? == "https";
        next.port = uri.port_u16().unwrap_or(if next.https { 443 } else { 80 });
        next.path = uri.path_and_query().map(ToString::to_string).unwrap_or_default();
    } else if location.starts_with('/') {
        next.path = location;
    } else if location.starts_with('?') {
        next.path = format!("{path}{location}");
    } else {
        next.path = format!("{}/{location}", path.rsplit_once('/').map_or("", |(directory, _)| directory));
    }
    Some(next)
}

/// One copy of the client serves plain and TLS connections, which keeps the program small.
trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

async fn send(stream: Box<dyn Stream>, message: Request<String>, body: Body) -> Result<Response, Failure> {
    let (mut sender, connection) =
        http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(stream)).await?;
    drive(connection, async {
        let (head, mut incoming) = sender.send_request(message).await?.into_parts();
        let (mut excerpt, mut read) = (Vec::new(), 0_usize);
        let read_body = async {
            while read < body.max_bytes
                && let Some(Ok(frame)) = poll_fn(|context| Pin::new(&mut incoming).poll_frame(context)).await
            {
                let data = frame.into_data().unwrap_or_default();
                excerpt.extend(data.iter().take(EXCERPT_BYTES - excerpt.len()));
                read = read.saturating_add(data.len());
            }
        };
        body.deadline.limit(read_body).await;
        let location = head.headers.get(LOCATION).and_then(|value| value.to_str().ok()).map(str::to_owned);
        Ok(Response { status: head.status, excerpt, location })
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(path: &str) -> HttpRequest {
        HttpRequest { https: false, host: None, port: 8080, path: path.into(), headers: vec![], body: None }
    }

    #[test]
    fn any_path_becomes_one_request_target() {
        for (path, expected) in [
            ("", "/"),
            ("shutdown", "/shutdown"),
            ("?a=1", "/?a=1"),
            ("/a b/é?q=%20&r=\"#part", "/a%20b/%C3%A9?q=%20&r=%22"),
            ("/ HTTP/1.1\r\nX: y", "/%20HTTP/1.1%0D%0AX:%20y"),
        ] {
            assert_eq!(build(&Method::GET, "::1", &request(path)).unwrap().uri(), expected);
        }
    }

    #[test]
    fn follows_a_redirect_only_on_the_same_host() {
        let from = request("/a/b?q=/1");
        for (location, expected) in [
            ("/c", Some((false, 8080, "/c"))),
            ("c?to=http://x", Some((false, 8080, "/a/c?to=http://x"))),
            ("?r", Some((false, 8080, "/a/b?r"))),
            ("//web:81/c", Some((false, 81, "/c"))),
            ("https://WEB/c?d", Some((true, 443, "/c?d"))),
            ("http://other:8080/c", None),
            ("//other/c", None),
        ] {
            let next = redirected(&from, "web", location);
            assert_eq!(next.as_ref().map(|next| (next.https, next.port, next.path.as_str())), expected, "{location}");
        }
    }

    #[test]
    fn a_description_leaves_out_the_query() {
        assert_eq!(request("warm?token=secret").url_for_logs(), "http://localhost:8080/warm");
    }
}
