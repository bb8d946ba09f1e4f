//! Loopback servers.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use tokio::{net::TcpSocket, runtime};
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned, crypto::ring, pki_types::PrivateKeyDer};

/// A port that is ours, and refuses connections until it is served.
pub struct Port {
    socket: TcpSocket,
    pub number: u16,
}

#[derive(Clone, Default)]
pub struct Requests(Arc<Mutex<Vec<String>>>);

impl Requests {
    pub fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub fn first_lines(&self) -> Vec<String> {
        self.all().iter().map(|request| request.split(" HTTP/1.1").next().unwrap().to_owned()).collect()
    }
}

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self { number: socket.local_addr().unwrap().port(), socket }
    }

    /// Lets a server program listen on it. Until then, no other test can get it.
    pub fn for_program() -> Self {
        let port = Self::reserve();
        port.socket.set_reuseaddr(true).unwrap();
        port
    }

    /// Runs `converse` on each connection, in a thread of its own.
    pub fn each(self, converse: impl Fn(TcpStream) -> std::io::Result<()> + Clone + Send + 'static) -> u16 {
        let (number, listener) = (self.number, self.listen());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let converse = converse.clone();
                thread::spawn(move || converse(stream));
            }
        });
        number
    }

    pub fn listen(self) -> TcpListener {
        let listener = block_on(async { self.socket.listen(64).unwrap().into_std().unwrap() });
        listener.set_nonblocking(false).unwrap();
        listener
    }

    /// Gives `answers` in turn, and the last from then on. Each is a status, and perhaps headers.
    pub fn http(self, answers: &[&str]) -> Requests {
        self.serve(with_body(answers), None)
    }

    /// Like [`Self::http`], but each answer is a whole response. The connection is closed after it.
    pub fn raw(self, answers: &[&str]) -> Requests {
        self.serve(answers.iter().map(|&answer| answer.into()).collect(), None)
    }

    pub fn https(self, answers: &[&str]) -> Requests {
        self.raw_https(with_body(answers))
    }

    /// Closes each connection without a TLS `close_notify`.
    pub fn raw_https(self, answers: Vec<String>) -> Requests {
        self.serve(answers, Some(tls_config()))
    }

    fn serve(self, answers: Vec<String>, tls: Option<Arc<ServerConfig>>) -> Requests {
        let (listener, requests) = (self.listen(), Requests::default());
        let seen = requests.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let response = &answers[seen.all().len().min(answers.len() - 1)];
                let _ = match &tls {
                    Some(tls) => {
                        answer(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream), response, &seen)
                    }
                    None => answer(stream, response, &seen),
                };
            }
        });
        requests
    }

    /// A gRPC health service that gives `statuses` in turn, and records the service asked for.
    pub fn grpc(self, statuses: &'static [u8]) -> Requests {
        let (listener, requests) = (self.listen(), Requests::default());
        listener.set_nonblocking(true).unwrap();
        let seen = requests.clone();
        thread::spawn(move || {
            block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                for &status in statuses {
                    let mut connection = h2::server::handshake(listener.accept().await.unwrap().0).await.unwrap();
                    let (request, mut respond) = connection.accept().await.unwrap().unwrap();
                    tokio::spawn(async move { connection.accept().await.map(drop) });
                    let (head, mut body) = request.into_parts();
                    let service = String::from_utf8(body.data().await.unwrap().unwrap()[7..].to_vec()).unwrap();
                    seen.0.lock().unwrap().push(format!("{} {service}", head.uri.path()));
                    let mut reply = respond
                        .send_response(
                            hyper::Response::builder().header("content-type", "application/grpc").body(()).unwrap(),
                            false,
                        )
                        .unwrap();
                    reply.send_data(vec![0, 0, 0, 0, 2, 8, status].into(), false).unwrap();
                    let ok = ("grpc-status".parse().unwrap(), 0.into());
                    reply.send_trailers([ok].into_iter().collect()).unwrap();
                }
                std::future::pending::<()>().await;
            });
        });
        requests
    }
}

pub fn tls_config() -> Arc<ServerConfig> {
    let identity = rcgen::generate_simple_self_signed(["elsewhere.test".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    #[allow(deprecated, reason = "the agent has only ring")]
    let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()));
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.into()], key);
    Arc::new(config.unwrap())
}

fn with_body(statuses: &[&str]) -> Vec<String> {
    statuses.iter().map(|status| format!("HTTP/1.1 {status}\r\nContent-Length: 8\r\n\r\nthe body")).collect()
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

fn answer(stream: impl Read + Write, response: &str, seen: &Requests) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    if !stream.fill_buf()?.first().is_some_and(u8::is_ascii_uppercase) {
        return stream.get_mut().write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
    }
    let mut request = String::new();
    while stream.read_line(&mut request)? > 2 {}
    let length = request.lines().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request)?;
    seen.0.lock().unwrap().push(request);
    let stream = stream.get_mut();
    stream.write_all(response.as_bytes())?;
    stream.flush()
}
