//! Asks a Pod for one number, as Prometheus would. A tenant controls the answer, so its time and size are bounded.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use http_body_util::BodyExt;
use hyper::{Request, StatusCode, client::conn::http1, header};
use hyper_util::rt::TokioIo;
use lifecycle_engine::{
    base::names,
    stored::busy::{self, Problem, Sources},
};
use lifecycle_plan::{
    busy::{METRIC, NO_RESULT_STATUS},
    gauge::{Gauge, MAX_LEVEL, Reader},
};
use serde::Deserialize;
use tokio::{
    net::TcpStream,
    time::{Instant, timeout_at},
};

use super::pod::Pod;

/// For all of a Pod's gauges. An eviction waits for the answer, and its webhook has 5 seconds by default.
const TIMEOUT: Duration = Duration::from_secs(2);
const MAX_BUFFER_BYTES: usize = 16 << 10;

pub type Reading = Result<u16, Problem>;

pub trait Gauges: Send + Sync {
    /// The caller sets the deadline.
    fn read<'a>(&'a self, address: IpAddr, gauge: &'a Gauge) -> BoxFuture<'a, Reading>;
}

impl dyn Gauges {
    /// The sum of a Pod's gauges. One that is above 0 makes the Pod busy, whatever the others say.
    pub async fn level(&self, address: IpAddr, gauges: Vec<&Gauge>) -> Reading {
        let (deadline, mut sum, mut problem) = (Instant::now() + TIMEOUT, 0u16, None);
        for gauge in gauges {
            match timeout_at(deadline, self.read(address, gauge)).await.unwrap_or(Err(Problem::NoAnswer)) {
                Ok(level) => sum = sum.saturating_add(level).min(MAX_LEVEL),
                Err(cause) => problem = problem.or(Some(cause)),
            }
        }
        problem.filter(|_| sum == 0).map_or(Ok(sum), Err)
    }
}

pub struct OverHttp;

impl Gauges for OverHttp {
    fn read<'a>(&'a self, address: IpAddr, gauge: &'a Gauge) -> BoxFuture<'a, Reading> {
        get((address, gauge.port).into(), gauge).boxed()
    }
}

async fn get(address: SocketAddr, gauge: &Gauge) -> Reading {
    let stream = TcpStream::connect(address).await.map_err(|error| match error.kind() {
        io::ErrorKind::ConnectionRefused => Problem::Refused,
        _ => Problem::NoAnswer,
    })?;
    let handshake = http1::Builder::new().max_buf_size(MAX_BUFFER_BYTES).handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(|_| Problem::InvalidAnswer)?;
    let request = Request::get(&gauge.path)
        .header(header::HOST, address.to_string())
        .header(header::USER_AGENT, names::MANAGER)
        .header(header::ACCEPT, "text/plain")
        .header(header::CONNECTION, "close");
    let request = request.body(String::new()).map_err(|_| Problem::InvalidAnswer)?;
    let exchange = async {
        let (head, mut body) = sender.send_request(request).await.map_err(|_| Problem::InvalidAnswer)?.into_parts();
        if head.status == NO_RESULT_STATUS && gauge.name == METRIC {
            return Err(Problem::ChecksGiveNoResult);
        } else if head.status != StatusCode::OK {
            return Err(Problem::BadStatus);
        }
        let mut reader = Reader::new(gauge);
        while let Some(frame) = body.frame().await {
            if let Some(level) =
                reader.read(&frame.map_err(|_| Problem::InvalidAnswer)?.into_data().unwrap_or_default())
            {
                return Ok(level?);
            }
        }
        Ok(reader.finish()?)
    };
    // An error of the connection reaches the exchange by itself.
    tokio::select! {
        biased;
        reading = exchange => reading,
        never = connection.then(|_| std::future::pending()) => never,
    }
}

impl Pod {
    /// Where it can be asked whether it is busy: its own address, and the sources of the containers that run.
    pub fn busy_sources(&self) -> Option<(IpAddr, Sources)> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Network {
            host_network: bool,
        }
        let mut sources = busy::sources(Some(self.annotation(names::BUSY_SOURCES)?));
        sources.retain(|name, _| self.status.container(name).is_some_and(|it| it.running_since().is_some()));
        let is_on_node = self.spec_mentions("hostNetwork") && self.spec::<Network>().host_network;
        // By now another Pod may have the address of one that has ended or is lost.
        let is_there = !self.status.has_ended() && self.status.node_lost_since().is_none();
        let address = self.status.pod_ip.parse().ok().filter(|address| can_be_a_pods(*address))?;
        (is_there && !is_on_node && !sources.is_empty()).then_some((address, sources))
    }
}

fn can_be_a_pods(address: IpAddr) -> bool {
    let is_link_local = match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    !is_link_local && !address.to_canonical().is_loopback() && !address.to_canonical().is_unspecified()
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use serde_json::json;

    use super::*;

    /// Answers one request with `head`, and then with `again` for as long as the client reads.
    async fn ask(head: &'static str, again: &'static str) -> Reading {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        std::thread::spawn(move || -> io::Result<()> {
            let (mut client, _) = listener.accept()?;
            let _ = client.read(&mut [0; 4096])?;
            client.write_all(head.as_bytes())?;
            while !again.is_empty() {
                client.write_all(again.repeat(1000).as_bytes())?;
            }
            Ok(())
        });
        get(address, &Gauge { port: address.port(), path: "/".into(), name: "jobs".into(), labels: [].into() }).await
    }

    #[tokio::test]
    async fn only_a_number_in_a_whole_answer_of_the_pod_itself_counts() {
        for (head, again, expected) in [
            ("HTTP/1.0 200 OK\r\n\r\njobs 3\n", "", Ok(3)),
            ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\njob\r\n3\r\ns 2\r\n0\r\n\r\n", "", Ok(2)),
            ("HTTP/1.1 200 OK\r\n\r\njobs 1\n", "other 1\n", Ok(1)),
            ("HTTP/1.1 200 OK\r\n\r\n", "a line that is sent without end, and without a break ", Err(Problem::TooLong)),
            ("HTTP/1.1 200 OK\r\nLong: ", "header", Err(Problem::InvalidAnswer)),
            ("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\njobs 1", "", Err(Problem::InvalidAnswer)),
            ("HTTP/1.1 302 Found\r\nLocation: /other\r\n\r\njobs 1\n", "", Err(Problem::BadStatus)),
            ("HTTP/1.1 200 OK\r\n\r\njobs yes\n", "", Err(Problem::NotANumber)),
            ("-ERR unknown command\r\n", "", Err(Problem::InvalidAnswer)),
        ] {
            assert_eq!(ask(head, again).await, expected, "{head:?}");
        }
    }

    #[test]
    fn only_a_running_pod_with_an_address_of_its_own_is_asked() {
        let is_asked = |change: serde_json::Value| {
            let sources = json!({"app": {"port": 80, "path": "/", "name": "a", "periodSeconds": 9}});
            let running = json!({"name": "app", "state": {"running": {"startedAt": "2030-01-01T00:00:00Z"}}});
            let mut pod = json!({
                "metadata": {"annotations": {names::BUSY_SOURCES: sources.to_string()}},
                "spec": {},
                "status": {"phase": "Running", "podIP": "10.1.2.3", "containerStatuses": [running]},
            });
            json_patch::merge(&mut pod, &change);
            serde_json::from_str::<Pod>(&pod.to_string()).unwrap().busy_sources().is_some()
        };
        assert!(is_asked(json!({})) && is_asked(json!({"status": {"podIP": "fd00::7"}})));
        assert!(!is_asked(json!({"spec": {"hostNetwork": true}})));
        for status in [json!({"phase": "Failed"}), json!({"containerStatuses": []}), json!({"podIP": null})] {
            assert!(!is_asked(json!({"status": status})), "{status}");
        }
        for address in ["127.0.0.1", "::ffff:127.0.0.1", "::", "169.254.0.9", "fe80::1", "example.com"] {
            assert!(!is_asked(json!({"status": {"podIP": address}})), "{address}");
        }
    }
}
