//! The relay as a process, between sockets that the tests hold.
#![cfg(test)]

mod running;
mod stopping;

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    time::Duration,
};

use lifecycle_plan::relay::{Plan, Port};

const PROGRAM: &str = env!("CARGO_BIN_EXE_lifecycle-relay");
/// A passing test never waits it out.
const PATIENCE: Option<Duration> = Some(Duration::from_mins(1));
const GET: &str = "GET / HTTP/1.1\r\nHost: a\r\n\r\n";
const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

struct Relay {
    process: Child,
    port: u16,
    control_port: u16,
    app_port: u16,
    app: Option<TcpListener>,
}

/// Below the ports that the kernel hands out, so that no other test's connection takes it while nothing listens.
fn listen() -> TcpListener {
    std::iter::repeat_with(|| TcpListener::bind(("0.0.0.0", fastrand::u16(10_000..32_000)))).flatten().next().unwrap()
}

fn port_of(listener: &TcpListener) -> u16 {
    listener.local_addr().unwrap().port()
}

impl Relay {
    fn start() -> Self {
        Self::with_files(1024)
    }

    fn with_files(most: u32) -> Self {
        let app = listen();
        let app_port = port_of(&app);
        for _ in 0..10 {
            let [port, control_port] = [listen(), listen()].each_ref().map(port_of);
            let ports = vec![Port { container: "web".into(), name: "http".into(), relay: port, app: app_port }];
            let plan = lifecycle_plan::encode(&Plan { ports, control_port, timeout_seconds: 30 }).unwrap();
            let script = format!("ulimit -n {most} && exec \"$0\" serve \"$1\"");
            let mut process =
                Command::new("sh").args(["-c", &script, PROGRAM, &plan]).stdout(Stdio::piped()).spawn().unwrap();
            // It says nothing if another test has taken a port.
            if BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap() > 0 {
                return Self { process, port, control_port, app_port, app: Some(app) };
            }
            process.wait().unwrap();
        }
        panic!("the relay does not start");
    }

    fn connect(&self) -> Peer {
        Peer::of(TcpStream::connect(("127.0.0.1", self.port)).unwrap())
    }

    fn accept(&self) -> Peer {
        let app = self.app.as_ref().unwrap();
        socket2::SockRef::from(app).set_read_timeout(PATIENCE).unwrap();
        Peer::of(app.accept().unwrap().0)
    }

    /// Closing is not enough: a child that another test is starting may have a copy of the socket.
    fn stop_app(&mut self) {
        socket2::SockRef::from(&self.app.take().unwrap()).shutdown(std::net::Shutdown::Both).unwrap();
    }

    /// A client and the app's end of its connection.
    fn pair(&self) -> (Peer, Peer) {
        (self.connect(), self.accept())
    }

    /// The same, after one exchange.
    fn kept_alive(&self) -> (Peer, Peer) {
        let (mut client, mut app) = self.pair();
        exchange(&mut client, &mut app);
        (client, app)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        drop((self.process.kill(), self.process.wait()));
    }
}

struct Peer(TcpStream);

impl Peer {
    fn of(socket: TcpStream) -> Self {
        socket.set_read_timeout(PATIENCE).unwrap();
        Self(socket)
    }

    fn say(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write_all(bytes.as_ref()).unwrap();
    }

    #[track_caller]
    fn hears(&mut self, expected: impl AsRef<[u8]>) {
        let mut heard = vec![0; expected.as_ref().len()];
        self.0.read_exact(&mut heard).unwrap();
        assert_eq!(heard.escape_ascii().to_string(), expected.as_ref().escape_ascii().to_string());
    }

    /// All that comes until the end of the stream.
    #[track_caller]
    fn rest(&mut self) -> String {
        std::io::read_to_string(&self.0).unwrap()
    }

    /// Whether anything has arrived, or the end of the stream.
    fn has_news(&self) -> bool {
        self.0.set_nonblocking(true).unwrap();
        let has_news = self.0.peek(&mut [0]).is_ok();
        self.0.set_nonblocking(false).unwrap();
        has_news
    }
}

#[track_caller]
fn exchange(client: &mut Peer, app: &mut Peer) {
    client.say(GET);
    app.hears(GET);
    app.say(OK);
    client.hears(OK);
}
