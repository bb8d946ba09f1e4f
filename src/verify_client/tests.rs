//! The client against servers that behave in one way each.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::atomic::{AtomicU16, Ordering},
    thread,
};

use lifecycle_engine::{
    api::load::{Client, Connection, FailureKind, Statuses, Tls},
    k8s::service::Protocol,
};
use serde_json::json;

use super::*;

const FOUND: &str = "HTTP/1.1 302 Found\r\nContent-Length: 0\r\n\r\n";
const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

/// `answer` gets the number of the request on its connection, and says whether to keep the connection.
fn serve(answer: fn(usize, &TcpStream) -> bool) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            thread::spawn(move || {
                let ends = BufReader::new(&stream).lines().map_while(Result::ok).filter(String::is_empty);
                ends.enumerate().all(|(number, _)| answer(number, &stream))
            });
        }
    });
    port
}

fn say(mut stream: &TcpStream, text: &str) -> bool {
    stream.write_all(text.as_bytes()).is_ok()
}

/// The ways in which the first requests failed.
fn failures(port: u16, client: Client, timeout_seconds: u32) -> BTreeSet<(Connection, FailureKind)> {
    failures_of(&Plan { clients: vec![client], timeout_seconds, ..plan(port) })
}

/// As a plugin writes it that knows no expected statuses.
fn plan(port: u16) -> Plan {
    let plan = json!({
        "host": "127.0.0.1", "port": port, "path": "/", "headers": [], "rate": 200, "clients": ["new"], "timeoutSeconds": 60,
    });
    serde_json::from_value(plan).unwrap()
}

fn failures_of(plan: &Plan) -> BTreeSet<(Connection, FailureKind)> {
    let (mut ways, mut failed) = (BTreeSet::new(), 0);
    let report = |progress: &Progress| {
        ways.extend(progress.failures.iter().map(|failure| (failure.connection, failure.kind)));
        failed += progress.failures.iter().map(|failure| failure.count).sum::<u64>();
        assert_eq!(failed, progress.total().failed);
        ensure!(progress.total().sent < 60, "enough");
        Ok(())
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    assert_eq!(LocalSet::new().block_on(&runtime, send(plan, report)).unwrap_err().to_string(), "enough");
    ways
}

#[test]
fn a_connection_that_the_server_said_it_would_close_is_no_failure() {
    let port = serve(|_, stream| !say(stream, "HTTP/1.1 404 No\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"));
    assert_eq!(failures(port, Client::KeptAlive, 60), [].into());
}

#[test]
fn a_request_on_a_kept_connection_is_never_retried() {
    let port = serve(|number, stream| number == 0 && say(stream, OK));
    assert_eq!(failures(port, Client::KeptAlive, 60), [(Connection::Reused, FailureKind::Reset)].into());
    assert_eq!(failures(port, Client::New, 60), [].into());
}

#[test]
fn each_kind_of_failure_is_told_apart() {
    let only = |answer, timeout, kind| {
        assert_eq!(failures(serve(answer), Client::New, timeout), [(Connection::Fresh, kind)].into());
    };
    only(|_, stream| say(stream, "HTTP/1.1 503 No\r\nContent-Length: 0\r\n\r\n"), 60, FailureKind::ServerError);
    only(|_, stream| !say(stream, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut"), 60, FailureKind::Reset);
    // The requests go on although none is answered.
    only(|_, _| true, 1, FailureKind::Timeout);
}

#[tokio::test]
async fn the_port_of_a_request_is_avoided_only_if_it_got_no_answer() {
    static LOCAL_PORT: AtomicU16 = AtomicU16::new(0);
    fn note(stream: &TcpStream) -> &TcpStream {
        LOCAL_PORT.store(stream.peer_addr().unwrap().port(), Ordering::SeqCst);
        stream
    }
    let is_avoided = async |answer| {
        let sender = Sender::new(&plan(serve(answer))).unwrap();
        sender.transport.look_up().await;
        LocalSet::new().run_until(sender.request(Client::New)).await;
        sender.transport.ports.is_avoided(LOCAL_PORT.load(Ordering::SeqCst), std::time::Instant::now())
    };
    assert!(is_avoided(|_, stream| !say(note(stream), "HTTP/1.1 2")).await);
    assert!(!is_avoided(|_, stream| say(note(stream), &OK.replace("200", "503"))).await);
}

#[test]
fn an_answer_with_a_status_that_was_not_expected_has_failed() {
    let port = serve(|_, stream| say(stream, FOUND));
    let failures = |expected| failures_of(&Plan { expected: vec![expected], ..plan(port) });
    for other in [Statuses::Class(2), Statuses::Code(301)] {
        assert_eq!(failures(other), [(Connection::Fresh, FailureKind::Status)].into());
    }
    for fitting in [Statuses::Class(3), Statuses::Code(302)] {
        assert_eq!(failures(fitting), [].into());
    }
}

#[test]
fn by_default_the_first_answer_sets_the_class() {
    let by_default = |answer| {
        let expected = vec![Statuses::AsBaseline];
        failures_of(&Plan { expected, clients: vec![Client::KeptAlive], ..plan(serve(answer)) })
            .into_iter()
            .map(|it| it.1)
            .collect::<BTreeSet<_>>()
    };
    assert_eq!(by_default(|_, stream| say(stream, FOUND)), [].into());
    assert_eq!(
        by_default(|number, stream| say(stream, if number == 0 { FOUND } else { OK })),
        [FailureKind::Status].into()
    );
    assert_eq!(by_default(|_, stream| say(stream, &FOUND.replace("302", "404"))), [FailureKind::Status].into());
}

/// `converse` gets each connection.
fn serve_async<F: Future<Output = Result<()>> + Send + 'static>(
    converse: impl Fn(tokio::net::TcpStream) -> F + Send + 'static,
) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    listener.set_nonblocking(true).unwrap();
    thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(converse(stream));
            }
        });
    });
    port
}

#[test]
fn a_websocket_that_is_closed_with_1001_or_1012_has_not_failed() {
    use futures::StreamExt;
    use tokio_tungstenite::tungstenite::protocol::CloseFrame;
    for (code, is_failure) in [(Some(1001), false), (Some(1012), false), (Some(1011), true), (None, true)] {
        let port = serve_async(move |stream| async move {
            let mut socket = tokio_tungstenite::accept_async(stream).await?;
            socket.next().await;
            futures::SinkExt::flush(&mut socket).await?;
            if let Some(code) = code {
                socket.close(Some(CloseFrame { code: code.into(), reason: "".into() })).await?;
                while socket.next().await.is_some() {}
            }
            Ok(())
        });
        let found =
            failures_of(&Plan { protocol: Protocol::Websocket, clients: vec![Client::KeptAlive], ..plan(port) });
        assert_eq!(
            found,
            is_failure.then_some((Connection::Reused, FailureKind::Reset)).into_iter().collect(),
            "{code:?}"
        );
    }
}

#[test]
fn grpc_is_judged_by_its_own_status_and_tls_by_the_given_certificates() {
    use base64::{Engine, prelude::BASE64_STANDARD};
    let [own, other] = [0; 2].map(|_| rcgen::generate_simple_self_signed(["shop".to_owned()]).unwrap());
    let key = rustls::pki_types::PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
    let builder =
        rustls::ServerConfig::builder_with_provider(transport::crypto().into()).with_safe_default_protocol_versions();
    let config = builder.unwrap().with_no_client_auth().with_single_cert(vec![own.cert.der().clone()], key).unwrap();
    let acceptor = tokio_rustls::TlsAcceptor::from(std::sync::Arc::new(config));
    // It answers with the code that the path names.
    let port = serve_async(move |stream| {
        let accepted = acceptor.accept(stream);
        async move {
            let mut connection = h2::server::handshake(accepted.await?).await?;
            while let Some((request, mut respond)) = connection.accept().await.transpose()? {
                let trailers = [("grpc-status".parse()?, request.uri().path()[1..].parse()?)].into_iter().collect();
                respond.send_response(hyper::Response::new(()), false)?.send_trailers(trailers)?;
            }
            Ok(())
        }
    });
    for (path, trusted, expected) in [
        ("/0", Some(&own), None),
        ("/0", None, None),
        ("/0", Some(&other), Some(FailureKind::Reset)),
        ("/14", None, Some(FailureKind::ServerError)),
    ] {
        let roots = trusted.map(|it| vec![BASE64_STANDARD.encode(it.cert.der())]);
        let tls = Some(Tls { server_name: "shop".to_owned(), roots });
        let found = failures_of(&Plan { protocol: Protocol::Grpc, path: path.to_owned(), tls, ..plan(port) });
        assert_eq!(found, expected.map(|kind| (Connection::Fresh, kind)).into_iter().collect(), "{path}");
    }
}

#[test]
fn no_error_quotes_a_plan() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, r#"{"headers": "s3cret"}"#).unwrap();
    let errors = [
        read_plan(file.path()).err(),
        Sender::new(&Plan { path: "/?token=s3cret x".into(), ..plan(1) }).err(),
        Sender::new(&Plan { headers: vec![("authorization".into(), "s3cret\n".into())], ..plan(1) }).err(),
    ];
    for error in errors.map(|error| format!("{:?}", error.unwrap())) {
        assert!(!error.contains("s3cret"), "{error}");
    }
}
