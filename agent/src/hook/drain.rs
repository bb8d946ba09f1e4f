//! Waits until a server's clients have gone.

use std::{collections::BTreeSet, time::Duration};

use super::Context;
use crate::{
    failure::Failure,
    net::sockets::{self, Socket, State},
};

const POLL: Duration = Duration::from_millis(100);

pub async fn run(context: &Context<'_>, ports: &[u16], quiet_seconds: Option<u32>) -> Result<(), Failure> {
    let quiet = quiet_seconds.map(|seconds| Duration::from_secs(seconds.into()));
    let mut watched: BTreeSet<u16> = ports.iter().copied().collect();
    let mut is_first_check = true;
    loop {
        let sockets = sockets::list()?;
        if ports.is_empty() {
            // A port stays watched after its listener closes, which is how many servers begin to stop.
            watched.extend(sockets.iter().filter(|socket| socket.state == State::Listening).map(|socket| socket.port));
        }
        let busy: Vec<_> =
            sockets.iter().filter(|socket| watched.contains(&socket.port) && is_busy(socket, quiet)).collect();
        if busy.is_empty() {
            return Ok(());
        }
        let connections = if busy.len() == 1 { "1 connection".into() } else { format!("{} connections", busy.len()) };
        if std::mem::take(&mut is_first_check) {
            context.say(format_args!("is waiting for {connections} to finish"));
            if quiet.is_some() && busy.iter().all(|socket| socket.state == State::Open && socket.traffic.is_none()) {
                context.say("cannot detect which connections are idle on this node, so it waits until they close");
            }
        }
        if !context.deadline.pause(POLL).await {
            context.say(format_args!("reached its timeout with {connections} still open"));
            return Ok(());
        }
    }
}

/// With `quiet`, a connection that owes no answer and has been silent for that long is let go.
fn is_busy(socket: &Socket, quiet: Option<Duration>) -> bool {
    match socket.state {
        State::Listening | State::Closed => false,
        State::Opening => true,
        // The FIN counts as one byte. Anything more is an answer that would be lost with the Pod's network.
        State::Closing => socket.unsent > 1,
        State::Open => {
            let (Some(quiet), Some(traffic)) = (quiet, socket.traffic) else { return true };
            let is_unanswered = !traffic.has_sent || traffic.since_received < traffic.since_sent;
            let owes_answer = socket.unread > 0 || socket.unsent > 0 || traffic.has_received && is_unanswered;
            owes_answer || traffic.since_received.min(traffic.since_sent) < quiet
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::sockets::Traffic;

    const QUIET: Option<Duration> = Some(Duration::from_secs(2));

    /// A connection that last received and sent so many seconds ago, if ever. It was opened a minute ago.
    fn open(received: Option<u64>, sent: Option<u64>) -> Socket {
        let traffic = Traffic {
            has_received: received.is_some(),
            has_sent: sent.is_some(),
            since_received: Duration::from_secs(received.unwrap_or(60)),
            since_sent: Duration::from_secs(sent.unwrap_or(60)),
        };
        Socket { port: 80, state: State::Open, unread: 0, unsent: 0, traffic: Some(traffic) }
    }

    #[test]
    fn a_connection_counts_until_its_last_byte_is_delivered() {
        let idle = open(Some(9), Some(8));
        assert!(is_busy(&idle, None));
        assert!(is_busy(&Socket { state: State::Opening, ..idle }, None));
        assert!(is_busy(&Socket { state: State::Closing, unsent: 5000, ..idle }, None));
        assert!(!is_busy(&Socket { state: State::Closing, unsent: 1, ..idle }, None));
        assert!(!is_busy(&Socket { state: State::Closed, ..idle }, None));
        assert!(!is_busy(&Socket { state: State::Listening, unsent: 4096, ..idle }, None));
    }

    #[test]
    fn idle_lets_go_only_of_a_quiet_connection_that_owes_nothing() {
        let idle = open(Some(9), Some(8));
        for (case, socket, expected) in [
            ("answered long ago", idle, false),
            ("answered within a clock tick", open(Some(9), Some(9)), false),
            ("never used", open(None, None), false),
            ("just answered", open(Some(9), Some(1)), true),
            ("first request", open(Some(60), None), true),
            ("later request", open(Some(5), Some(9)), true),
            ("request not read", Socket { unread: 80, ..idle }, true),
            ("answer not taken", Socket { unsent: 80, ..idle }, true),
            ("times unknown", Socket { traffic: None, ..idle }, true),
        ] {
            assert_eq!(is_busy(&socket, QUIET), expected, "{case}");
        }
    }
}
