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

/// The result in JSON, whose verdict must agree with the exit status.
#[track_caller]
fn verify(ns: &Namespace, arguments: &[&str]) -> Value {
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
