//! The kubectl plugin.

use std::{path::PathBuf, process::Command, sync::LazyLock};

use serde_json::Value;

use crate::{Namespace, Run, repo, run};

/// Built on first use, since cargo builds only this package's programs for its tests. `e2e/test` names the one that it has
/// built, so that no test waits for another build's lock.
pub static PLUGIN: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(built) = std::env::var_os("BUILT_PLUGIN") {
        return built.into();
    }
    let mut cargo = Command::new(repo("e2e/build"));
    cargo.arg("--message-format=json");
    // Some build scripts run again when they see another package's variables.
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let output = cargo.current_dir(repo("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let mut programs = messages.filter_map(|message| Some(PathBuf::from(message.unwrap()["executable"].as_str()?)));
    programs.find(|program| program.ends_with("kubectl-lifecycle")).unwrap()
});

pub fn plugin(ns: &Namespace, arguments: &[&str]) -> Run {
    run(&*PLUGIN, &[&["-n", &ns.name], arguments].concat())
}
