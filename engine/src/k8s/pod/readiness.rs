//! Whether a probe can tell that an app is ready.

use serde_json::Value;

use super::{
    agent_probe::{CHECKS, inner_probe},
    fields::items,
    probe::ProbeKind,
    shell::{Command, Script, Separator},
};

/// Whether this probe's initial delay may be all that keeps traffic from an app that is still loading.
pub fn delay_guards_traffic(container: &Value, kind: ProbeKind) -> bool {
    let shows = |kind: ProbeKind| kind.of(container).is_some_and(|it| shows_readiness(&inner_probe(it)));
    kind != ProbeKind::Liveness && !shows(kind) && !shows(ProbeKind::Readiness)
}

/// Takes a probe or a check. Only what is known counts: `redis-cli ping` and `mysqladmin ping` exit with 0 on an error,
/// and a Redis that has a password tells the `redis` check that it is loading only after a login.
fn shows_readiness(action: &Value) -> bool {
    let command: Vec<_> = items(&action["exec"]["command"]).iter().filter_map(Value::as_str).collect();
    ["httpGet", "httpExpect", "grpc", "postgres"].iter().any(|kind| action[kind].is_object())
        || action["redisSession"].is_object()
        || items(&action[CHECKS]).iter().any(shows_readiness)
        || script_shows_readiness(&Script::behind_wrappers(&command))
}

fn script_shows_readiness(script: &Script) -> bool {
    let mut commands = script.unconditional().filter(|(at, _)| script.fails_with(*at));
    commands.any(|(at, command)| {
        let piped_from = script.commands[..at].last().filter(|before| before.followed_by == Separator::Pipe);
        let wants_pong = command.program() == "grep"
            && command.arguments().any(|word| word == "PONG")
            && !command.has_flag('v', "--invert-match");
        let is_ping = wants_pong && piped_from.is_some_and(|it| ["redis-cli", "valkey-cli"].contains(&it.program()));
        command.keywords.is_empty() && (is_ping || command.behind_wrappers().commands.first().is_some_and(asks_server))
    })
}

/// A client that fails unless the server says that it is ready.
fn asks_server(command: &Command) -> bool {
    match command.program() {
        "wget" | "grpc_health_probe" | "grpc-health-probe" => true,
        "curl" => command.has_flag('f', "--fail") || command.has_flag('f', "--fail-with-body"),
        // While the official image sets up a database, a temporary server answers on the Unix socket.
        "pg_isready" => {
            let is_host = |word: &str| word.starts_with("-h") || word.starts_with("--host");
            command.arguments().any(is_host)
                && !command.arguments().any(|word| word.contains('/') && !word.contains('>') && word != "/dev/null")
        }
        _ => false,
    }
}
