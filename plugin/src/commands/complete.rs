//! Shell completion: scripts for `kubectl-lifecycle`, and answers for kubectl's own completion of `kubectl lifecycle`.

use std::{io::Write, path::Path, time::Duration};

use anyhow::Result;
use clap::{Arg, Command, CommandFactory};
use clap_complete::Shell;
use kube::api::ApiResource;

use super::verdict::Verdict;
use crate::{
    args::{Args, Scope},
    cluster::{Cluster, block_on, resources::NAMESPACES},
    manifest::{self, Kind, POD},
    terminal::Output,
};

/// kubectl runs a program of this name with the words so far, and reads the candidates and then a directive.
const COMPLETER: &str = "kubectl_complete-lifecycle";
const COMPLETE_FILES: &str = ":0";
const NO_FILES: &str = ":4";

pub fn script(shell: Shell, out: &mut Output) -> Result<Verdict> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "kubectl-lifecycle", &mut script);
    out.write_all(&script)?;
    Ok(Verdict::Pass)
}

/// The words to complete, if the program was started as kubectl's completer.
pub fn request() -> Option<Vec<String>> {
    let mut words = std::env::args_os();
    let is_completer = Path::new(&words.next()?).file_stem()? == COMPLETER;
    is_completer.then(|| words.map(|word| word.to_string_lossy().into_owned()).collect())
}

pub fn answer(words: &[String], out: &mut Output) -> Result<Verdict> {
    let (current, before) = words.split_last().map_or(("", words), |(current, before)| (current, before));
    let mut root = Args::command();
    root.build();
    let command = before.iter().fold(&root, |command, word| command.find_subcommand(word).unwrap_or(command));
    let pending = before.last().and_then(|word| option(command, word)).filter(|arg| arg.get_action().takes_values());
    let choices = |arg: &Arg| arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
    let candidates: Vec<String> = match pending {
        Some(arg) if ["files", "kubeconfig", "baseline", "write_baseline"].contains(&arg.get_id().as_str()) => {
            writeln!(out, "{COMPLETE_FILES}")?;
            return Ok(Verdict::Pass);
        }
        Some(arg) if arg.get_id() == "namespace" => names(command, before, &NAMESPACES, false),
        Some(arg) if arg.get_id() == "ignore" => lifecycle_engine::api::Rule::ALL.map(|rule| rule.to_string()).into(),
        Some(arg) => choices(arg),
        None if current.starts_with('-') => {
            command.get_arguments().filter_map(Arg::get_long).map(|long| format!("--{long}")).collect()
        }
        None => match command.get_name() {
            _ if command.has_subcommands() => command.get_subcommands().map(|it| it.get_name().to_owned()).collect(),
            "pause" | "resume" => names(command, before, &POD.resource(), true),
            "explain" | "timeline" | "lint" | "suggest" | "verify" | "wait" | "rerun" => {
                match current.split_once('/') {
                    None => names(command, before, &POD.resource(), true),
                    Some((word, _)) => {
                        let names = Kind::named(word).map(|kind| names(command, before, &kind.resource(), true));
                        names.into_iter().flatten().map(|name| format!("{word}/{name}")).collect()
                    }
                }
            }
            _ => command.get_positionals().flat_map(choices).collect(),
        },
    };
    for candidate in candidates.iter().filter(|candidate| candidate.starts_with(current)) {
        writeln!(out, "{candidate}")?;
    }
    writeln!(out, "{NO_FILES}")?;
    Ok(Verdict::Pass)
}

fn option<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|arg| {
        arg.get_long().is_some_and(|long| word == format!("--{long}"))
            || arg.get_short().is_some_and(|short| word == format!("-{short}"))
    })
}

/// Returns no names if the cluster cannot be reached.
fn names(command: &Command, words: &[String], resource: &ApiResource, namespaced: bool) -> Vec<String> {
    let value = |id: &str| {
        words.iter().enumerate().find_map(|(index, word)| {
            let (flag, attached) =
                word.split_once('=').map_or((word.as_str(), None), |(flag, value)| (flag, Some(value)));
            option(command, flag).filter(|arg| arg.get_id() == id)?;
            attached.map(str::to_owned).or_else(|| words.get(index + 1).cloned())
        })
    };
    let scope = Scope {
        namespace: value("namespace"),
        context: value("context"),
        kubeconfig: value("kubeconfig").map(Into::into),
        request_timeout: Duration::from_secs(3),
    };
    let objects = block_on(async {
        let cluster = Cluster::connect(&scope).await?;
        cluster.list(resource, namespaced.then_some(&cluster.namespace), &[]).await
    });
    objects.unwrap_or_default().iter().map(|object| manifest::name(object).to_owned()).collect()
}
