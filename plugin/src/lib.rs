//! `kubectl lifecycle`: suggest, verify, preview, lint, explain, timeline and liveness.

mod args;
mod boost;
mod cluster;
mod complete;
mod custom;
mod explain;
mod input;
mod inventory;
mod lint;
mod liveness;
mod manifest;
mod observed;
mod parallel;
mod preview;
mod proxy;
mod services;
mod suggest;
mod terminal;
mod timeline;
mod verify;

use std::{io::Write, process::ExitCode};

use anyhow::Result;
use args::{Args, Command};
use clap::Parser;
use terminal::Output;

/// How a command that ran to its end came out.
#[derive(Clone, Copy)]
enum Verdict {
    Pass,
    Fail,
}

/// Exits 0, or 1 for a denial, finding or failed request, or 2 where the command could not be carried out.
pub fn main() -> ExitCode {
    let mut out = Output::new();
    let outcome = match complete::request() {
        Some(words) => complete::answer(&words, &mut out),
        None => run(&Args::parse(), &mut out),
    };
    let flushed = out.flush();
    match outcome.and_then(|verdict| Ok(flushed.map(|()| verdict)?)) {
        Ok(Verdict::Pass) => ExitCode::SUCCESS,
        Ok(Verdict::Fail) => ExitCode::from(1),
        Err(error) => {
            terminal::error(&format!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

fn run(args: &Args, out: &mut Output) -> Result<Verdict> {
    match &args.command {
        Command::Verify(verify) => block_on(verify::run(verify, &args.scope, out)),
        Command::Suggest(suggest) => suggest::run(suggest, &args.scope, out),
        Command::Preview(preview) => preview::run(preview, &args.scope, out),
        Command::Lint(lint) => lint::run(lint, &args.scope, out),
        Command::Explain(explain) => block_on(explain::run(explain, &args.scope, out)),
        Command::Timeline(timeline) => block_on(timeline::run(timeline, &args.scope, out)),
        Command::Liveness(liveness) => block_on(liveness::run(liveness, &args.scope, out)),
        Command::Completion { shell } => complete::script(*shell, out),
    }
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}
