//! When the Pod stops.

use lifecycle_plan::relay::Wait;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::*;

const LAST_OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok";

impl Relay {
    fn call(&self, path: &str) -> Peer {
        let mut caller = Peer::of(TcpStream::connect(("127.0.0.1", self.control_port)).unwrap());
        caller.say(format!("GET {path} HTTP/1.1\r\n\r\n"));
        caller
    }

    /// As the app's hook does.
    fn wait(&self, timeout_seconds: u32) -> Peer {
        self.call(&Wait { timeout_seconds, ..Wait::default() }.path())
    }

    fn next_line(&mut self) -> String {
        let bytes = std::iter::repeat_with(|| {
            let mut byte = [0];
            self.process.stdout.as_mut().unwrap().read_exact(&mut byte).unwrap();
            char::from(byte[0])
        });
        bytes.take_while(|it| *it != '\n').collect()
    }

    fn stop(&mut self) {
        assert!(Command::new(PROGRAM).args(["stop", &self.control_port.to_string()]).status().unwrap().success());
        assert!(self.next_line().starts_with("the Pod is stopping"));
    }
}

#[test]
fn nothing_on_the_network_starts_the_stop() {
    let relay = Relay::start();
    assert!(relay.call("/ready").rest().starts_with("HTTP/1.1 200"));
    assert!(relay.call("/stop").rest().starts_with("HTTP/1.1 404"));
    let _crowd: Vec<_> = (0..100).map(|_| relay.call(&Wait { sleep_seconds: 999, ..Wait::default() }.path())).collect();
    // As after a failed liveness probe, the hook does not wait for its timeout.
    assert!(relay.wait(999).rest().starts_with("HTTP/1.1 200"));
    relay.kept_alive();
}

#[test]
fn the_app_is_held_until_its_requests_have_finished_and_idle_clients_are_closed() {
    let mut relay = Relay::start();
    let (mut idle, _idle_app) = relay.kept_alive();
    let (mut client, mut app) = relay.pair();
    client.say(GET);
    app.hears(GET);
    relay.stop();
    let mut hook = relay.wait(999);
    // A hook with less patience shows that the quiet time has passed.
    relay.wait(3).rest();
    let line = relay.next_line();
    let (seconds, cause) = line.split_once("reached its timeout after ").unwrap().1.split_once(" s, ").unwrap();
    assert!(seconds.parse::<u32>().unwrap() >= 3 && cause == "with 1 connection still in use", "{line}");
    assert!(!hook.has_news() && !idle.has_news());

    let (mut late, mut late_app) = relay.pair();
    late.say(GET);
    late_app.hears(GET);
    for (client, app) in [(&mut client, &mut app), (&mut late, &mut late_app)] {
        app.say(OK);
        assert_eq!((client.rest().as_str(), app.rest().as_str()), (LAST_OK, ""));
    }
    assert!(hook.rest().starts_with("HTTP/1.1 200"));
    assert_eq!(idle.rest(), "");
}

#[test]
fn silent_http2_and_websocket_clients_are_told_to_go() {
    let mut relay = Relay::start();
    let (mut h2, mut h2_app) = relay.pair();
    let settings = [0, 0, 0, 4, 0, 0, 0, 0, 0];
    h2.say("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
    h2_app.say(settings);
    h2.hears(settings);
    let (mut websocket, mut websocket_app) = relay.pair();
    let (upgrade, accepted) =
        ("GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n", "HTTP/1.1 101 X\r\nUpgrade: websocket\r\n\r\n");
    websocket.say(upgrade);
    websocket_app.hears(upgrade);
    websocket_app.say(accepted);
    websocket.hears(accepted);

    relay.stop();
    websocket.hears([0x88, 2, 0x03, 0xf4]);
    h2.hears(b"\0\0\x08\x07\0\0\0\0\0\x7f\xff\xff\xff\0\0\0\0\0\0\x08\x06\0\0\0\0\0ml-relay");
    h2.say(b"\0\0\x08\x06\x01\0\0\0\0ml-relay");
    assert_eq!(h2.rest(), "\0\0\x08\x07\0\0\0\0\0\0\0\0\0\0\0\0\0");
    assert_eq!(h2_app.rest(), "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
}

#[test]
fn after_sigterm_it_passes_on_the_last_response_and_exits() {
    let mut relay = Relay::start();
    let (mut client, mut app) = relay.pair();
    client.say(GET);
    app.hears(GET);
    kill(Pid::from_raw(relay.process.id().cast_signed()), Signal::SIGTERM).unwrap();
    relay.next_line();
    app.say(OK);
    assert_eq!(client.rest(), LAST_OK);
    assert!(relay.process.wait().unwrap().success());
}

#[test]
fn a_response_that_is_still_in_the_kernel_holds_the_app() {
    let mut relay = Relay::start();
    let (mut client, mut app) = relay.pair();
    client.say(GET);
    app.hears(GET);
    // More than a new socket receives unread, and less than the relay's socket takes.
    let response = format!("HTTP/1.1 200 OK\r\nContent-Length: 400000\r\n\r\n{}", "a".repeat(400_000));
    socket2::SockRef::from(&app.0).set_send_buffer_size(1 << 20).unwrap();
    app.say(&response);
    relay.stop();
    relay.wait(3).rest();
    assert!(relay.next_line().ends_with("with 1 connection still in use"));
}

#[test]
fn once_the_app_has_been_let_go_no_client_waits_for_it() {
    let mut relay = Relay::start();
    relay.kept_alive();
    relay.stop();
    relay.wait(999).rest();
    relay.stop_app();
    let Ok(mut client) = TcpStream::connect(("127.0.0.1", relay.port)).map(Peer::of) else { return };
    // It would be reset after 5 s in any case.
    client.0.set_read_timeout(Some(Duration::from_secs(4))).unwrap();
    assert_eq!(client.0.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
}

#[test]
fn a_port_that_is_taken_is_named() {
    let taken = listen();
    let plan = Plan { ports: Vec::new(), control_port: port_of(&taken), timeout_seconds: 1 };
    let output = Command::new(PROGRAM).args(["serve", &lifecycle_plan::encode(&plan).unwrap()]).output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(
        error.contains(&format!("cannot listen on port {}", plan.control_port)) && !output.status.success(),
        "{error}"
    );
}
