//! One connection, in the protocol that the plan names. It carries one request at a time.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures::{SinkExt, StreamExt};
use http_body_util::{BodyExt, Full};
use hyper::{
    HeaderMap, Method, Request, Uri,
    body::Bytes,
    client::conn::http1,
    header::{self, HeaderName, HeaderValue},
};
use hyper_util::rt::TokioIo;
use lifecycle_engine::{
    api::load::{Client, Plan},
    k8s::service::Protocol,
};
use tokio::{io::AsyncReadExt, task::spawn_local, time::timeout};
use tokio_tungstenite::{
    WebSocketStream, client_async_with_config,
    tungstenite::{self, client::IntoClientRequest, protocol::WebSocketConfig, protocol::frame::coding::CloseCode},
};

use super::transport::Stream;

/// An uncompressed gRPC message with no fields.
const EMPTY_MESSAGE: &[u8] = &[0; 5];
/// Whoever closes first keeps the port for a minute. A client that always did would run out of ports.
const SERVER_CLOSES: Duration = Duration::from_secs(1);

/// The request that is sent every time.
pub struct Message {
    protocol: Protocol,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
}

pub enum Line {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(h2::client::SendRequest<Bytes>),
    WebSocket(Box<WebSocketStream<Stream>>),
    /// The server has answered a WebSocket's handshake with this status.
    Declined(u16),
}

impl Message {
    /// No error quotes the plan, which may hold a token.
    pub fn new(plan: &Plan) -> Result<Self> {
        let mut headers = HeaderMap::new();
        for (name, value) in &plan.headers {
            let invalid = || format!("the header {name:?} is not valid");
            headers.append(HeaderName::try_from(name).with_context(invalid)?, value.parse().with_context(invalid)?);
        }
        let mut method = plan.method.as_deref().unwrap_or("GET").parse().context("the method is not valid")?;
        let mut body = Bytes::from(plan.body.clone().unwrap_or_default());
        let mut origin = String::new();
        if plan.protocol != Protocol::Http1 {
            let scheme = if plan.protocol == Protocol::Websocket { "ws" } else { "http" };
            let host = headers.remove(header::HOST).and_then(|it| Some(it.to_str().ok()?.to_owned()));
            origin = format!(
                "{scheme}{}://{}",
                if plan.tls.is_some() { "s" } else { "" },
                host.as_ref().unwrap_or(&plan.host)
            );
        }
        if plan.protocol == Protocol::Grpc {
            (method, body) = (Method::POST, EMPTY_MESSAGE.into());
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
            headers.insert(header::TE, HeaderValue::from_static("trailers"));
        } else if plan.body.is_some() || ![Method::GET, Method::HEAD].contains(&method) {
            headers.insert(header::CONTENT_LENGTH, body.len().into());
        }
        let uri = (origin + &plan.path).parse().context("the path is not valid")?;
        Ok(Self { protocol: plan.protocol, method, uri, headers, body })
    }

    fn with<B>(&self, body: B) -> Request<B> {
        let mut request = Request::new(body);
        (*request.method_mut(), *request.uri_mut()) = (self.method.clone(), self.uri.clone());
        *request.headers_mut() = self.headers.clone();
        request
    }
}

impl Line {
    pub async fn open(stream: Stream, message: &Message, client: Client) -> Result<Self> {
        match message.protocol {
            Protocol::Http1 => {
                let (line, driver) = http1::handshake(TokioIo::new(stream)).await?;
                spawn_local(async move {
                    if let (Ok(parts), Client::New) = (driver.without_shutdown().await, client) {
                        drop(timeout(SERVER_CLOSES, parts.io.into_inner().read(&mut [0])).await);
                    }
                });
                Ok(Self::Http1(line))
            }
            Protocol::Http2 | Protocol::Grpc => {
                let (line, driver) = h2::client::handshake(stream).await?;
                spawn_local(driver);
                Ok(Self::Http2(line))
            }
            Protocol::Websocket => {
                let mut request = (&message.uri).into_client_request()?;
                request.headers_mut().extend(message.headers.clone());
                let config = WebSocketConfig::default().read_buffer_size(4096);
                match client_async_with_config(request, stream, Some(config)).await {
                    Ok((socket, _)) => Ok(Self::WebSocket(socket.into())),
                    Err(tungstenite::Error::Http(response)) if !response.status().is_success() => {
                        Ok(Self::Declined(response.status().as_u16()))
                    }
                    Err(tungstenite::Error::Http(_)) => bail!("the server does not take a WebSocket at this path"),
                    Err(error) => Err(error.into()),
                }
            }
        }
    }

    /// Whether it is known to take no more requests.
    pub fn is_closed(&self) -> bool {
        match self {
            Self::Http1(line) => line.is_closed(),
            Self::Http2(_) | Self::WebSocket(_) => false,
            Self::Declined(_) => true,
        }
    }

    /// The status of the answer. `None` if the server had ended the connection in good order before the request was
    /// written, so that sending it on another is no retry.
    pub async fn send(&mut self, message: &Message, client: Client) -> Result<Option<u16>> {
        match self {
            Self::Http1(line) => send_http1(line, message, client).await,
            Self::Http2(line) => send_http2(line, message).await,
            Self::WebSocket(socket) => ping(socket).await,
            Self::Declined(status) => Ok(Some(*status)),
        }
    }

    pub fn close(self) {
        if let Self::WebSocket(mut socket) = self {
            spawn_local(timeout(SERVER_CLOSES, async move {
                drop(socket.close().await);
                while socket.next().await.is_some() {}
            }));
        }
    }
}

async fn send_http1(
    line: &mut http1::SendRequest<Full<Bytes>>,
    message: &Message,
    client: Client,
) -> Result<Option<u16>> {
    let mut request = message.with(Full::new(message.body.clone()));
    if client == Client::New {
        request.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    if line.ready().await.is_err() {
        return Ok(None);
    }
    let mut response = match line.try_send_request(request).await {
        Err(error) if error.message().is_some() => return Ok(None),
        sent => sent.map_err(hyper::client::conn::TrySendError::into_error)?,
    };
    while response.frame().await.transpose()?.is_some() {}
    Ok(Some(response.status().as_u16()))
}

async fn send_http2(line: &mut h2::client::SendRequest<Bytes>, message: &Message) -> Result<Option<u16>> {
    // This fails at once if a GOAWAY has come, or the connection has ended.
    let sent = line.clone().ready().await.and_then(|mut it| it.send_request(message.with(()), message.body.is_empty()));
    let Ok((response, mut request_body)) = sent else { return Ok(None) };
    if !message.body.is_empty() {
        request_body.send_data(message.body.clone(), true)?;
    }
    let (head, mut body) = response.await?.into_parts();
    while let Some(data) = body.data().await.transpose()? {
        body.flow_control().release_capacity(data.len())?;
    }
    if message.protocol != Protocol::Grpc || !head.status.is_success() {
        return Ok(Some(head.status.as_u16()));
    }
    let trailers = body.trailers().await?.unwrap_or(head.headers);
    let code = trailers.get("grpc-status").context("the answer has no grpc-status")?;
    Ok(Some(status_of_grpc(code.as_bytes())))
}

/// As gRPC's own gateways translate its codes, except that a missing method is 404, and so no error of the server.
fn status_of_grpc(code: &[u8]) -> u16 {
    match code {
        b"0" => 200,
        b"3" | b"9" | b"11" => 400,
        b"16" => 401,
        b"7" => 403,
        b"5" | b"12" => 404,
        b"6" | b"10" => 409,
        b"8" => 429,
        b"14" => 503,
        b"4" => 504,
        _ => 500,
    }
}

/// Every WebSocket server must answer a ping. That counts as status 200.
async fn ping(socket: &mut WebSocketStream<Stream>) -> Result<Option<u16>> {
    // If this fails, what the server has sent before says why.
    drop(socket.send(tungstenite::Message::Ping(Bytes::new())).await);
    loop {
        match socket.next().await.context("the connection was closed")?? {
            tungstenite::Message::Pong(_) => return Ok(Some(200)),
            tungstenite::Message::Close(frame) => {
                drop(socket.flush().await);
                return match frame.map_or(CloseCode::Status, |frame| frame.code) {
                    CloseCode::Away | CloseCode::Restart => Ok(None),
                    code => Err(anyhow!("the WebSocket was closed with code {code}")),
                };
            }
            _ => {}
        }
    }
}
