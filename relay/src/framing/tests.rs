use fastrand::Rng;

use super::{
    Side::{App, Client},
    *,
};

/// Feeds a conversation, and collects what it passes on from each side.
#[derive(Default)]
struct Wire {
    conversation: Conversation,
    passed: [Vec<u8>; 2],
}

impl Wire {
    fn feed(&mut self, from: Side, bytes: impl AsRef<[u8]>) -> &mut Self {
        let passed = self.conversation.carry(from, bytes.as_ref(), &mut Vec::new()).to_vec();
        self.passed[from as usize].extend(passed);
        self
    }

    fn bytewise(&mut self, from: Side, bytes: impl AsRef<[u8]>) -> &mut Self {
        bytes.as_ref().chunks(1).fold(self, |wire, byte| wire.feed(from, byte))
    }

    /// Forgets what has been passed on so far.
    fn leave(&mut self) -> &mut Self {
        self.conversation.leave();
        self.passed = Default::default();
        self
    }

    fn nudge(&mut self) -> &mut Self {
        self.passed[App as usize].extend(self.conversation.nudge(&mut Vec::new()));
        self
    }

    fn take(&mut self, from: Side) -> Vec<u8> {
        std::mem::take(&mut self.passed[from as usize])
    }

    fn text(&mut self, from: Side) -> String {
        String::from_utf8(self.take(from)).unwrap()
    }

    fn phase(&self) -> Phase {
        self.conversation.phase()
    }

    fn is_blind(&self) -> bool {
        matches!(self.conversation.protocol, Protocol::Blind(_))
    }
}

const GET: &str = "GET / HTTP/1.1\r\nHost: a\r\n\r\n";
const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
const LAST_OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok";

/// Bodies look like heads, so that a wrong length shows.
fn any_body(random: &mut Rng) -> (String, String) {
    let content = |random: &mut Rng| [GET, OK, "0\r\n\r\n", "x"][random.usize(..4)].repeat(random.usize(1..3));
    if random.bool() {
        let body = if random.bool() { content(random) } else { String::new() };
        return (format!("content-LENGTH: {}\r\n", body.len()), body);
    }
    let chunk = |_| {
        let data = content(random);
        format!(
            "{:0width$X}{}\r\n{data}\r\n",
            data.len(),
            [";a=\"b\"", ""][random.usize(..2)],
            width = random.usize(..4)
        )
    };
    let chunks: String = (0..2).map(chunk).collect();
    (
        "Transfer-Encoding: Chunked\r\n".to_owned(),
        format!("{chunks}0\r\n{}\r\n", ["X-Sum: 1\r\n", ""][random.usize(..2)]),
    )
}

/// A request, and its response as it is and as the last of its connection.
fn any_exchange(random: &mut Rng) -> [String; 3] {
    let method = random.choice(["GET", "HEAD", "POST", "PUT", "PROPFIND"]).unwrap();
    let (framing, body) = if method.starts_with('P') { any_body(random) } else { Default::default() };
    let request = format!("{method} /a HTTP/1.1\r\nHost: a\r\n{framing}\r\n{body}{}", ["\r\n", ""][random.usize(..2)]);
    let status = random.choice([200, 200, 204, 304, 404]).unwrap();
    let (framing, mut body) = any_body(random);
    if method == "HEAD" || status == 204 || status == 304 {
        body.clear();
    }
    let start = format!(
        "{}HTTP/1.1 {status} X\r\n{framing}",
        ["HTTP/1.1 103 Early Hints\r\nLink: a\r\n\r\n", ""][random.usize(..2)]
    );
    let own = ["Connection: keep-alive\r\nKeep-Alive: timeout=5\r\n", ""][random.usize(..2)];
    [request, format!("{start}{own}\r\n{body}"), format!("{start}Connection: close\r\n\r\n{body}")]
}

#[test]
fn any_exchanges_split_at_any_byte_come_out_as_they_went_in_until_the_last() {
    let mut random = Rng::with_seed(1);
    for _ in 0..60 {
        // More than one are pipelined.
        let exchanges: Vec<_> = (0..random.usize(1..4)).map(|_| any_exchange(&mut random)).collect();
        let [requests, responses] = [0, 1].map(|part| exchanges.iter().map(|it| it[part].as_str()).collect::<String>());
        let [_, last, closing] = exchanges.last().unwrap();
        let closed = format!("{}{closing}", responses.strip_suffix(last.as_str()).unwrap());
        for (at, is_leaving) in (0..requests.len().max(responses.len())).flat_map(|at| [(at, false), (at, true)]) {
            let mut wire = Wire::default();
            if is_leaving {
                wire.leave();
            }
            for (side, text) in [(Client, &requests), (App, &responses)] {
                let (first, second) = text.split_at(at.min(text.len() - 1));
                wire.feed(side, first);
                assert!(side == Client || wire.phase() == Phase::Busy, "{requests}{first}");
                wire.feed(side, second);
            }
            let expected = if is_leaving { (Phase::Over, &closed) } else { (Phase::Resting, &responses) };
            assert_eq!((wire.phase(), &wire.text(App)), expected, "{requests} at {at}");
            assert_eq!(wire.text(Client), requests);
        }
        assert_eq!(Wire::default().leave().bytewise(Client, &requests).bytewise(App, &responses).text(App), closed);
    }
}

#[test]
fn a_response_that_has_begun_is_left_as_it_is_and_the_next_is_the_last() {
    for at in 1..OK.len() {
        let mut wire = Wire::default();
        wire.feed(Client, GET).feed(App, &OK[..at]).leave().feed(App, &OK[at..]).feed(Client, GET).feed(App, OK);
        assert_eq!(wire.text(App), format!("{}{LAST_OK}", &OK[at..]));
    }
}

#[test]
fn no_request_reaches_the_app_after_the_client_is_told_to_close() {
    let mut wire = Wire::default();
    wire.leave().feed(Client, "POST / HTTP/1.1\r\nContent-Length: 4\r\n\r\nab").feed(App, OK).take(Client);
    assert_eq!(wire.phase(), Phase::Busy);
    wire.feed(Client, format!("cd{GET}"));
    assert_eq!((wire.text(Client), wire.phase()), ("cd".to_owned(), Phase::Over));
}

#[test]
fn what_parsers_could_read_differently_is_passed_on_blindly() {
    let post = |rest: &str| format!("POST / HTTP/1.1\r\n{rest}");
    let chunked = |rest: &str| post(&format!("Transfer-Encoding: chunked\r\n\r\n{rest}"));
    for request in [
        post("Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"),
        post("Content-Length: 1\r\nContent-Length: 1\r\n\r\n"),
        post("Content-Length: +1\r\n\r\n"),
        post("Content-Length: 99999999999999999999\r\n\r\n"),
        post("Content-Length : 1\r\n\r\n"),
        post("Transfer-Encoding: gzip, chunked\r\n\r\n"),
        post("A: b\r\n c\r\n\r\n"),
        post("A: b\nContent-Length: 1\r\n\r\n"),
        post(&format!("A: {}", "b".repeat(70_000))),
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n".to_owned(),
        chunked("1\na"),
        chunked("1;a\nb"),
        chunked("0x1\r\n"),
        chunked("1\r\nab"),
        chunked("10000000000000001\r\n"),
        format!("GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n{GET}"),
        GET.repeat(1025),
        "\x16\x03\x01\x02\x00\x01\n\n".to_owned(),
    ] {
        for size in [1, usize::MAX] {
            let mut wire = Wire::default();
            request.as_bytes().chunks(size).fold(wire.leave(), |wire, part| wire.feed(Client, part)).feed(App, OK);
            assert!(wire.is_blind(), "{request:.99}");
            assert_eq!((wire.text(Client), wire.text(App)), (request.clone(), OK.to_owned()));
        }
    }
}

#[test]
fn a_head_that_is_held_back_is_not_lost() {
    let broken = "HTTP/1.1 200 OK\r\nContent-Length: x\r\n\r\nrest";
    assert_eq!(Wire::default().leave().feed(Client, GET).bytewise(App, broken).text(App), broken);
    let mut wire = Wire::default();
    wire.leave().feed(Client, GET).feed(App, &OK[..9]).feed(Client, "\0\0").feed(App, &OK[9..]);
    assert_eq!(wire.text(App), OK);
    let mut wire = Wire::default();
    assert_eq!(wire.leave().feed(Client, GET).feed(App, &OK[..9]).conversation.take_held(App), OK.as_bytes()[..9]);
}

#[test]
fn each_exchange_leaves_its_phase() {
    let expect = "POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n";
    let upgrade = "GET / HTTP/1.1\r\nUpgrade: h2c\r\n\r\n";
    let connect = "CONNECT a:1 HTTP/1.1\r\n\r\n";
    let denied = "HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n";
    for (turns, expected) in [
        (&[][..], Some(Phase::Fresh)),
        (&[expect, "HTTP/1.1 100 Continue\r\n\r\n", "ab", OK], Some(Phase::Resting)),
        // The client may or may not send the body now.
        (&[expect, denied], None),
        (&[upgrade, OK, GET, OK], Some(Phase::Resting)),
        (&[connect, denied], Some(Phase::Resting)),
        (&[connect, "HTTP/1.1 200 OK\r\n\r\n"], None),
        (&[upgrade, "HTTP/1.1 101 X\r\nUpgrade: SPDY/3.1\r\n\r\n"], None),
        (&["GET / HTTP/1.1\r\nAuthorization: NTLM abc\r\n\r\n", OK, GET, OK], Some(Phase::Idle)),
        (&["GET / HTTP/1.1\r\nAuthorization: Bearer abc\r\n\r\n", OK], Some(Phase::Resting)),
        (&["GET / HTTP/1.0\r\n\r\n", OK], Some(Phase::Idle)),
        (&["GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n", OK], Some(Phase::Resting)),
        (&[GET, LAST_OK], Some(Phase::Idle)),
        (&[GET, "HTTP/1.1 200 OK\r\n\r\nuntil the end"], Some(Phase::Busy)),
        (&[GET, OK, "", "HTTP/1.1 408 Timeout\r\n\r\n"], None),
        (&["", "220 mail ready\r\n"], None),
    ] {
        let mut wire = Wire::default();
        turns.iter().zip([Client, App].into_iter().cycle()).fold(&mut wire, |wire, (text, side)| wire.feed(side, text));
        assert_eq!(Some(wire.phase()).filter(|_| !wire.is_blind()), expected, "{turns:?}");
    }
}

#[test]
fn a_health_check_is_no_new_work() {
    let is_work = |request: &str| Wire::default().feed(Client, request).conversation.take_has_new_work();
    assert_eq!([GET, "GET / HTTP/1.1\r\nUser-Agent: kube-probe/1.34\r\n\r\n"].map(is_work), [true, false]);
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = u32::try_from(payload.len()).unwrap().to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn goaway(last: u32) -> Vec<u8> {
    frame(7, 0, 0, &[last.to_be_bytes(), [0; 4]].concat())
}

fn first_goaway() -> Vec<u8> {
    [goaway(u32::MAX >> 1), frame(6, 0, 0, b"ml-relay")].concat()
}

fn request(stream: u32) -> Vec<u8> {
    frame(1, 5, stream, b"head")
}

/// With stream 1 open. The server speaks first, as gRPC's do.
fn http2() -> Wire {
    let mut wire = Wire::default();
    wire.bytewise(App, frame(4, 0, 0, &[0; 6])).bytewise(Client, [PREFACE, &frame(4, 0, 0, &[]), &request(1)].concat());
    wire.leave();
    wire
}

#[test]
fn two_goaways_refuse_no_stream() {
    let mut wire = http2();
    assert_eq!(wire.nudge().nudge().take(App), first_goaway(), "the second waits for the ping");
    let (own_ping, late) = (frame(6, 1, 0, b"the app!"), request(3));
    wire.bytewise(Client, [&own_ping[..], &late, &frame(6, 1, 0, b"ml-relay")].concat());
    assert_eq!(wire.take(Client), [own_ping, late].concat());
    assert_eq!(wire.nudge().take(App), goaway(3));
    assert_eq!(wire.feed(Client, request(5)).take(Client), b"");
    assert_eq!(wire.feed(App, frame(0, 1, 1, b"end")).phase(), Phase::Busy);
    assert_eq!(wire.feed(Client, frame(3, 0, 3, &[0; 4])).phase(), Phase::Over);
}

#[test]
fn the_stream_in_a_goaway_never_rises() {
    let mut wire = http2();
    wire.nudge().feed(Client, frame(6, 1, 0, b"ml-relay")).nudge().take(App);
    assert_eq!(wire.bytewise(App, goaway(u32::MAX >> 1)).take(App), goaway(1));
    let mut wire = http2();
    wire.feed(App, goaway(1)).take(App);
    assert!(wire.nudge().take(App).starts_with(&goaway(1)));
}

#[test]
fn a_goaway_never_splits_a_frame_or_a_block_of_headers() {
    let blocks =
        [[frame(1, 0, 1, b"ab"), frame(9, 4, 1, b"cd")].concat(), frame(0, 0, 1, &[7; 30]), frame(6, 0, 0, &[1; 8])];
    let all = blocks.concat();
    let ends: Vec<_> = (0..=blocks.len()).map(|count| blocks[..count].concat().len()).collect();
    for at in 0..all.len() {
        let end = *ends.iter().find(|end| **end >= at).unwrap();
        let passed = http2().feed(App, &all[..at]).nudge().feed(App, &all[at..]).take(App);
        assert_eq!(passed, [&all[..end], &first_goaway(), &all[end..]].concat(), "at {at}");
    }
}

#[test]
fn an_upgrade_to_h2c_is_followed() {
    let mut wire = Wire::default();
    wire.feed(Client, "GET / HTTP/1.1\r\nUpgrade: h2c\r\n\r\n");
    wire.feed(App, [b"HTTP/1.1 101 X\r\nUpgrade: h2c\r\n\r\n", &frame(4, 0, 0, &[])[..]].concat());
    assert_eq!(wire.feed(Client, PREFACE).phase(), Phase::Busy);
    assert_eq!(wire.feed(App, frame(1, 5, 1, b"ok")).phase(), Phase::Idle);
    assert_eq!(wire.leave().nudge().take(App), first_goaway());
}

#[test]
fn a_websocket_is_closed_between_two_messages() {
    let fragmented = [&[0x01, 1, b'a'][..], &[0x89, 0], &[0x80, 1, b'b']].concat();
    let long = [&[0x82, 126, 0, 130][..], &[0x88; 130]].concat();
    let longer_header = [&[0x82, 127, 0, 0, 0, 0, 0, 0, 0, 2][..], &[1, 2]].concat();
    let messages = [vec![0x81, 0], fragmented, long, longer_header];
    let all = messages.concat();
    let ends: Vec<_> = (0..=messages.len()).map(|count| messages[..count].concat().len()).collect();
    let opened = || {
        let mut wire = Wire::default();
        wire.feed(Client, "GET / HTTP/1.1\r\nUpgrade: WebSocket\r\n\r\n").leave();
        let accepted = "HTTP/1.1 101 X\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
        assert_eq!(wire.feed(App, accepted).text(App), accepted);
        wire
    };
    for at in 0..all.len() {
        let end = *ends.iter().find(|end| **end >= at).unwrap();
        let mut wire = opened();
        wire.feed(App, &all[..at]).nudge().feed(App, &all[at..]).feed(Client, "reply");
        assert_eq!(wire.take(App), [&all[..end], &[0x88, 2, 0x03, 0xf4]].concat(), "at {at}");
        assert_eq!((wire.text(Client).as_str(), wire.phase()), ("reply", Phase::Idle));
    }
    assert_eq!(opened().feed(App, [0x88, 0]).nudge().take(App), [0x88, 0], "the app has closed it already");
}
