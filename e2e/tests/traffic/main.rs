//! Rollouts under load, measured with `kubectl lifecycle verify`. Few of these run at once, since causes are told by time.
#![cfg(test)]

mod causes;
mod client;
mod migrations;
mod rendered;
mod runtimes;

use e2e::{Finished, Namespace, plugin};
use serde_json::Value;

/// Low enough for several tests to share two cores.
const RATE: &str = "--rate=40";

fn run_verify(ns: &Namespace, arguments: &[&str]) -> Finished {
    plugin(ns, &[&["verify", "--yes", RATE], arguments].concat()).finish()
}

/// Very rarely, one connection gets no answer in the test cluster, even while no Pod is stopping. Such a run is repeated
/// once. A Pod that stops too early fails more requests than that, and does so again.
#[track_caller]
fn verify(ns: &Namespace, arguments: &[&str]) -> Value {
    let result = verify_once(ns, arguments);
    let total = |count: &str| -> u64 {
        ["new", "keptAlive"].iter().map(|client| result[client].pointer(count).unwrap().as_u64().unwrap()).sum()
    };
    if total("/failed") == 1 && total("/kinds/timeout") == 1 {
        eprintln!("repeating this run: {result:#}");
        return verify_once(ns, arguments);
    }
    result
}

/// The result in JSON, whose verdict must agree with the exit status.
#[track_caller]
fn verify_once(ns: &Namespace, arguments: &[&str]) -> Value {
    let ran = run_verify(ns, &[arguments, &["-o", "json"]].concat());
    let result: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:#?}"));
    assert_eq!(ran.code, Some(i32::from(result["verdict"] == "Failed")), "{result:#}");
    result
}

#[track_caller]
fn assert_passed(result: &Value) {
    assert_eq!(result["verdict"], "Passed", "{result:#}");
    assert!(["new", "keptAlive"].iter().all(|client| result[client]["sent"].as_u64() > Some(50)), "{result:#}");
}
