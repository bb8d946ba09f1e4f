//! HTTP/1.1 requests that behave as the kubelet's do. The tests have the differences.

mod message;
mod response;
mod url;
mod wire;

use hyper::{Method, Request, client::conn::http1};
use hyper_util::rt::TokioIo;
use lifecycle_plan::HttpRequest;
use tokio::net::TcpStream;

pub use self::response::{Body, Response};
use self::{message::Hop, url::Url, wire::HttpStream};
use super::{client::drive, connect::connect, hosts::without_brackets, tls};
use crate::failure::Failure;

/// The kubelet's limit, which includes the first request.
const MAX_REQUESTS: usize = 10;
/// The kubelet allows 10 MiB, but a hook's memory counts towards its container's limit.
pub(super) const MAX_HEAD_BYTES: u32 = 1024 * 1024;
/// hyper needs a limit, and panics if its table of headers outgrows 32,768 slots. Up to here it cannot.
const MAX_HEADERS: usize = 6000;

pub async fn get(request: &HttpRequest, body: Body<'_>) -> Result<Response, Failure> {
    exchange(connect(request.host.as_deref(), request.port).await?, Method::GET, request, body).await
}

/// Sends `request` over `stream`, and follows redirects that stay on its host.
pub async fn exchange(
    mut stream: TcpStream,
    method: Method,
    request: &HttpRequest,
    body: Body<'_>,
) -> Result<Response, Failure> {
    let host = match request.host.as_deref().filter(|host| !host.is_empty()) {
        Some(host) => without_brackets(host).to_owned(),
        None => stream.peer_addr()?.ip().to_string(),
    };
    let mut hop = Hop::first(method, Url::new(request, &host), request);
    let mut requests = 1;
    loop {
        let message = hop.message()?;
        let wire =
            if hop.url.https { HttpStream::new(tls::handshake(stream, &host).await?) } else { HttpStream::new(stream) };
        let (response, next) = send(wire, message, &hop, body).await?;
        let Some(next) = next else { return Ok(response) };
        if requests == MAX_REQUESTS {
            return Err(Failure::TooManyRedirects);
        }
        (hop, requests) = (next, requests + 1);
        stream = connect(Some(&host), hop.url.port).await?;
    }
}

/// Gives the response, and the next request if it is a redirect to follow.
async fn send<'a>(
    wire: HttpStream,
    message: Request<String>,
    hop: &Hop<'a>,
    body: Body<'_>,
) -> Result<(Response, Option<Hop<'a>>), Failure> {
    let (mut sender, connection) = http1::Builder::new()
        .title_case_headers(true)
        .max_headers(MAX_HEADERS)
        .max_header_size(MAX_HEAD_BYTES as usize)
        .max_buf_size(MAX_HEAD_BYTES as usize)
        .allow_obsolete_multiline_headers_in_responses(true)
        // The kubelet gives no meaning to a header with a space in or after its name, but accepts the response.
        .ignore_invalid_headers_in_responses(true)
        .handshake(TokioIo::new(wire))
        .await?;
    drive(connection, async {
        let (head, incoming) = sender.send_request(message).await?.into_parts();
        response::check_encoding(&head.headers)?;
        let next = if body.asks_for(head.status) { None } else { hop.redirected(head.status, &head.headers)? };
        let body = if next.is_some() { Body::REDIRECT } else { body };
        Ok((Response::read(head.status, incoming, body).await, next))
    })
    .await
}
