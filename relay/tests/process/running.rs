//! While the Pod runs.

use std::{collections::HashSet, io::ErrorKind, net::Shutdown, thread};

use super::*;

fn answer_on_new_connection(relay: &Relay, client: &mut Peer) {
    let mut app = relay.accept();
    app.hears(GET);
    app.say(OK);
    client.hears(OK);
}

#[test]
fn the_app_may_speak_first_and_either_side_may_close_half() {
    let relay = Relay::start();
    let (mut client, mut app) = relay.pair();
    app.say("220 ready\r\n");
    client.hears("220 ready\r\n");
    client.say("question");
    client.0.shutdown(Shutdown::Write).unwrap();
    assert_eq!(app.rest(), "question");
    app.say("answer");
    drop(app);
    assert_eq!(client.rest(), "answer");

    let (mut client, mut app) = relay.pair();
    app.say("bye");
    app.0.shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.rest(), "bye");
    client.say("last words");
    drop(client);
    assert_eq!(app.rest(), "last words");
}

#[test]
fn the_app_is_dialled_at_the_address_that_the_client_used() {
    let relay = Relay::start();
    let _client = TcpStream::connect(("127.0.0.7", relay.port)).unwrap();
    assert_eq!(relay.accept().0.local_addr().unwrap().ip().to_string(), "127.0.0.7");
}

#[test]
fn an_idle_connection_to_the_app_is_retired_and_the_client_keeps_its_own() {
    let relay = Relay::start();
    let (mut client, mut app) = relay.kept_alive();
    assert_eq!(app.rest(), "");
    client.say(GET);
    answer_on_new_connection(&relay, &mut client);
}

#[test]
fn a_connection_that_ntlm_has_authenticated_is_not_retired() {
    let relay = Relay::start();
    let (mut client, mut app) = relay.pair();
    let request = "GET / HTTP/1.1\r\nAuthorization: NTLM abc\r\n\r\n";
    client.say(request);
    app.hears(request);
    app.say(OK);
    client.hears(OK);
    // A younger connection shows that the time has passed.
    assert_eq!(relay.kept_alive().1.rest(), "");
    exchange(&mut client, &mut app);
}

#[test]
fn a_client_does_not_notice_an_app_that_restarts() {
    let mut relay = Relay::start();
    let (mut client, mut app) = relay.kept_alive();
    relay.stop_app();
    app.0.shutdown(Shutdown::Write).unwrap();
    assert_eq!(app.rest(), "");
    client.say(GET);
    // So that the relay is refused at least once. The test passes in any case.
    thread::sleep(Duration::from_millis(200));
    relay.app = Some(TcpListener::bind(("0.0.0.0", relay.app_port)).unwrap());
    answer_on_new_connection(&relay, &mut client);
}

#[test]
fn a_client_is_reset_before_the_app_has_started_and_when_the_app_is() {
    let mut relay = Relay::start();
    relay.stop_app();
    let is_reset = |mut client: TcpStream| client.read(&mut [0]).unwrap_err().kind() == ErrorKind::ConnectionReset;
    assert!(TcpStream::connect(("127.0.0.1", relay.port)).map_or(true, is_reset));

    let relay = Relay::start();
    let (mut client, mut app) = relay.pair();
    client.say(GET);
    app.hears(GET);
    let endless = "HTTP/1.1 200 OK\r\n\r\npart";
    app.say(endless);
    client.hears(endless);
    socket2::SockRef::from(&app.0).set_linger(Some(Duration::ZERO)).unwrap();
    drop(app);
    assert!(is_reset(client.0));
}

#[test]
fn a_client_that_only_writes_learns_that_the_app_has_gone() {
    let relay = Relay::start();
    let (mut client, mut app) = relay.pair();
    client.say("<13>a line of a log\n\n");
    app.hears("<13>a line of a log\n\n");
    drop(app);
    assert_eq!(client.rest(), "");
    let began = std::time::Instant::now();
    while client.0.write_all(b"more\n").is_ok() {
        assert!(began.elapsed() < Duration::from_secs(20), "its lines are still taken");
    }
}

#[test]
fn a_request_that_the_app_has_dropped_is_not_sent_again() {
    let relay = Relay::start();
    let (mut client, mut app) = relay.kept_alive();
    client.say(GET);
    app.hears(GET);
    drop(app);
    assert_eq!(client.rest(), "");
    let (_next, mut app) = relay.pair();
    assert_eq!(app.rest(), "");
}

#[test]
fn a_slow_reader_slows_the_writer_and_gets_every_byte() {
    let relay = Relay::start();
    let mut body = vec![0; 48 << 20];
    fastrand::Rng::with_seed(1).fill(&mut body);
    for head in [format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()), "not HTTP\n\n".to_owned()] {
        let (mut client, mut app) = relay.pair();
        client.say(GET);
        app.hears(GET);
        app.say(&head);
        app.0.set_write_timeout(Some(Duration::from_millis(200))).unwrap();
        let mut sent = 0;
        while let Ok(count @ 1..) = app.0.write(&body[sent..]) {
            sent += count;
        }
        assert!(sent < body.len(), "the relay has taken all");
        app.0.set_write_timeout(None).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| app.say(&body[sent..]));
            client.hears(&head);
            let mut heard = vec![0; body.len()];
            client.0.read_exact(&mut heard).unwrap();
            assert!(heard == body);
        });
    }
}

#[test]
fn with_no_file_to_spare_clients_wait_and_idle_ones_make_room() {
    let relay = Relay::with_files(64);
    let mut clients: Vec<_> = (0..14).map(|_| relay.connect()).collect();
    for client in &mut clients {
        client.say(GET);
    }
    for client in &mut clients {
        answer_on_new_connection(&relay, client);
    }
    assert!(clients.iter().filter(|client| client.has_news()).count() >= 3);
}

#[test]
fn source_ports_in_time_wait_are_used_again() {
    let relay = Relay::start();
    let mut ports = HashSet::new();
    for _ in 0..5000 {
        let (client, mut app) = relay.pair();
        drop(client);
        ports.insert(app.0.peer_addr().unwrap().port());
        assert_eq!(app.rest(), "");
    }
    // Other sockets of this machine keep some ports from being used again.
    assert!(ports.len() < 4000, "{} ports", ports.len());
}
