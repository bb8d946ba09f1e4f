//! Redis.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::TcpStream,
    os::unix::net::UnixStream,
};

use super::*;

const START: &str = "exec redis-server --bind 127.0.0.1 --port $PORT --save ''";

fn send(server: &Server, command: &str) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", server.port.number)).unwrap();
    stream.write_all(format!("{command}\r\n").as_bytes()).unwrap();
    stream
}

#[track_caller]
fn ask(server: &Server, command: &str) {
    let answer = BufReader::new(send(server, command)).lines().next().unwrap().unwrap();
    assert!(!answer.starts_with('-'), "{command}: {answer}");
}

#[test]
fn it_is_not_ready_while_it_loads_is_busy_or_has_lost_its_primary() {
    let mut server = Server::new();
    let proxy = server.proxy("127.0.0.1");
    let mut proxied = proxy.wait("redis");
    proxied.says(NO_BACKEND);
    server.start(START);
    proxied.passes();

    ask(&server, "EVAL \"for i = 1, 20000 do redis.call('SET', i, string.rep('x', 1024)) end\" 0");
    ask(&server, "CONFIG SET rdbcompression no");
    ask(&server, "SAVE");
    server.stop();
    server.start(&format!("{START} --key-load-delay 10000 --loading-process-events-interval-bytes 1024"));
    let mut loading = server.wait("redis");
    loading.says("the server says: LOADING");
    ask(&server, "CONFIG SET key-load-delay 0");
    loading.passes();

    ask(&server, "CONFIG SET lua-time-limit 1");
    let _script = send(&server, "EVAL 'while true do end' 0");
    eventually("the script", || server.log().contains("low script detected"));
    let mut busy = server.wait("redis");
    busy.says("the server says: BUSY");
    ask(&server, "SCRIPT KILL");
    busy.passes();

    let primary = Port::reserve();
    ask(&server, "CONFIG SET replica-serve-stale-data no");
    ask(&server, &format!("REPLICAOF 127.0.0.1 {}", primary.number));
    let mut stale = server.wait("redis");
    stale.says("the server says: MASTERDOWN");
    ask(&server, "REPLICAOF NO ONE");
    stale.passes();
}

#[test]
fn it_is_ready_whatever_it_demands_of_a_client() {
    let tls = "--port 0 --tls-port $PORT --tls-cert-file cert.pem --tls-key-file key.pem --tls-ca-cert-file cert.pem";
    for options in
        ["--requirepass secret", "--user default on nopass -@all", &format!("{tls} --tls-auth-clients no"), tls]
    {
        let mut server = Server::new();
        server.start(&format!("{START} {options}"));
        server.wait("redis").passes();
    }
}

#[test]
fn only_the_first_probe_can_cost_the_server_an_error() {
    let tls = "--port 0 --tls-port $PORT --tls-cert-file cert.pem --tls-key-file key.pem --tls-ca-cert-file cert.pem";
    for (options, errors, logged) in [
        ("", 0, 0),
        ("--requirepass secret", 1, 0),
        ("--user default on nopass -@all", 1, 0),
        (&format!("{tls} --tls-auth-clients no"), 0, 1),
        // One for the plain connection, and one for the missing certificate.
        (tls, 0, 2),
    ] {
        let mut server = Server::new();
        server.start(&format!("{START} --unixsocket socket --user admin on nopass +@all {options}"));
        eventually("the start", || server.log().to_lowercase().contains("ready to accept connections"));
        server.passes_probes(&Sandbox::new(), "redis", 10);

        let mut admin = UnixStream::connect(server.files.path("socket")).unwrap();
        admin.write_all(b"AUTH admin any\r\nINFO stats\r\nQUIT\r\n").unwrap();
        assert_has(&io::read_to_string(admin).unwrap(), &format!("total_error_replies:{errors}\r"));
        assert!(server.log().matches("Error accepting").count() <= logged, "{options}");
    }
}

/// Runs one attempt at a `redis` check with these fields, as a step's condition. Gives the log.
fn condition(server: &Server, fields: &serde_json::Value, password: &str) -> String {
    let (sandbox, mut check) = (Sandbox::new(), fields.clone());
    check["server"] = json!({"host": "127.0.0.1", "port": server.port.number});
    let steps = json!([{"exec": sh("true"), "when": [{"redisSession": check}]}]);
    sandbox.hook_command(json!({"steps": steps})).env("PASSWORD", password).output().unwrap();
    sandbox.log()
}

#[test]
fn a_replica_has_its_role_only_once_it_is_synchronized() {
    let (mut primary, mut replica) = (Server::new(), Server::new());
    replica.start(&format!("{START} --replicaof 127.0.0.1 {}", primary.port.number));
    replica.wait("redis").passes();
    let as_role = |server: &Server, role| condition(server, &json!({"role": role}), "");
    for role in ["Replica", "Any"] {
        assert_has(&as_role(&replica, role), "is not met: the server is a replica that is not synchronized");
    }
    primary.start(&format!("{START} --repl-diskless-sync-delay 0"));
    eventually("the synchronization", || as_role(&replica, "Replica").contains("succeeded"));
    assert_has(&as_role(&replica, "Any"), "succeeded");
    assert_has(&as_role(&replica, "Primary"), "is not met: the server is a replica\n");
    assert_has(&as_role(&primary, "Primary"), "succeeded");
    assert_has(&as_role(&primary, "Replica"), "is not met: the server is a primary");
}

#[test]
fn a_role_that_cannot_be_asked_for_is_a_failure_and_no_password_is_logged() {
    let tls = "--port 0 --tls-port $PORT --tls-cert-file cert.pem --tls-key-file key.pem --tls-ca-cert-file cert.pem";
    let (secured, login) = ("--requirepass 'se cret'", json!({"role": "Primary", "password": "$(PASSWORD)"}));
    for (options, check, password, expected) in [
        (secured, &login, "se cret", "succeeded"),
        (&format!("{secured} {tls} --tls-auth-clients no"), &login, "se cret", "succeeded"),
        ("", &login, "se cret", "succeeded"),
        (secured, &login, "se cret2", "cannot be checked: the server refuses the password"),
        (secured, &json!({"role": "Any"}), "", "cannot be checked: the server wants a password"),
        (secured, &json!({"password": "$(UNSET)"}), "", "cannot be checked: the container has no environment variable"),
        ("--rename-command INFO ''", &json!({"role": "Any"}), "", "cannot be checked: the server does not answer INFO"),
        (tls, &login, "", "cannot be checked: the server wants a client certificate"),
    ] {
        let mut server = Server::new();
        server.start(&format!("{START} {options}"));
        server.wait("redis").passes();
        let log = condition(&server, check, password);
        assert_has(&log, expected);
        assert!(!log.contains("se cret"), "{log}");
    }
}
