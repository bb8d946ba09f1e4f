//! MariaDB.

use std::{io::Read, net::TcpStream};

use super::*;

/// The server never blocks 127.0.0.1, so the proxy calls it from this address.
const CLIENT: &str = "127.0.0.2";
const MAX_ERRORS: usize = 5;
/// `$files` is where `.ci/servers` has unpacked the server, or nothing if it is installed.
const FILES: &str = r#"files=$(dirname "$(command -v mariadbd)")/../files; [ -d "$files" ] || files="#;
const OPTIONS: &str = r#"--no-defaults --basedir="$files/usr" --datadir="$PWD/data" --innodb-log-file-size=4M \
    --innodb-buffer-pool-size=8M --innodb-flush-method=nosync"#;

fn mariadb() -> Server {
    let server = Server::new();
    server.run(&format!("{FILES}; mariadb-install-db {OPTIONS} --skip-name-resolve --force --skip-test-db"));
    server
}

/// Starts it with one user, who is `identified` in that way.
fn start(server: &mut Server, identified: &str, options: &str) {
    // The server looks up its clients' names. With a hosts file of its own, it asks no name server.
    server.files.write("hosts", &format!("127.0.0.1 localhost\n{CLIENT} client.test\n"));
    let users =
        format!("DELETE FROM mysql.global_priv;\nFLUSH PRIVILEGES;\nCREATE USER app IDENTIFIED {identified};\n");
    server.files.write("users.sql", &users);
    server.start(&format!(
        "{FILES}; mount --bind hosts /etc/hosts; exec mariadbd {OPTIONS} --bind-address=127.0.0.1 --port=$PORT \
         --socket=\"$PWD/socket\" --init-file=\"$PWD/users.sql\" --plugin-load-add=auth_ed25519 \
         --max-connect-errors={MAX_ERRORS} {options}"
    ));
}

#[test]
fn repeated_waits_do_not_get_the_host_blocked() {
    let mut server = mariadb();
    let proxy = server.proxy(CLIENT);
    let tls = r#"--ssl-cert="$PWD/cert.pem" --ssl-key="$PWD/key.pem" --require-secure-transport=ON"#;
    for (identified, options) in
        [("BY 'secret'", ""), ("BY 'secret'", tls), ("VIA ed25519 USING PASSWORD('secret')", "")]
    {
        server.stop();
        let mut wait = proxy.wait("mysql");
        wait.says(NO_BACKEND);
        start(&mut server, identified, options);
        wait.passes();
        for _ in 0..2 * MAX_ERRORS {
            Waiting::within(10, &at("mysql", proxy.port.number)).passes();
        }
        assert_has(&server.log(), "Access denied for user 'lifecycle-agent'@'client.test'");
    }

    // A client that only reads the greeting does get this host blocked.
    eventually("the host to be blocked", || {
        let mut start = [0; 5];
        TcpStream::connect(("127.0.0.1", proxy.port.number)).unwrap().read_exact(&mut start).unwrap();
        start[4] == 0xff
    });
    proxy.wait("mysql").says("is blocked because of many connection errors");
}

#[test]
fn probes_cost_the_server_nothing() {
    let mut server = mariadb();
    // MariaDB loads its buffer pool in the background, and may log that at any time.
    start(&mut server, "BY 'secret'", "--innodb-buffer-pool-load-at-startup=OFF");
    let status = "mariadb --no-defaults -S socket -uapp -psecret -Ne \"SHOW GLOBAL STATUS WHERE Variable_name RLIKE \
                  '^(Aborted_connects|Access_denied|Connection_errors)' AND Value > 0\"";
    eventually("the start", || server.log().contains("ready for connections"));
    let before = (server.run(status), server.log());
    server.passes_probes(&Sandbox::new(), "mysql", 20);
    assert_eq!((server.run(status), server.log()), before);
}
