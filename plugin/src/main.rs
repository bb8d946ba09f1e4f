//! `kubectl lifecycle`: audit, suggest, verify, preview, render, lint, explain, timeline, wait, rerun and liveness.

mod args;
mod cluster;
mod commands;
mod input;
mod inventory;
mod junit;
mod manifest;
mod observed;
mod parallel;
mod runtimes;
mod terminal;

use std::{io::Write, process::ExitCode};

use clap::Parser;

use self::{
    args::Args,
    commands::{complete, verdict::Verdict},
    terminal::Output,
};

// Reading manifests is mostly small allocations that cross threads, where the system's allocator took a third of the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Exits 0, or 1 for a denial, finding, failed request or failed release, or 2 where the command could not be carried out.
fn main() -> ExitCode {
    let mut out = Output::new();
    let outcome = match complete::request() {
        Some(words) => complete::answer(&words, &mut out),
        None => commands::run(&Args::parse(), &mut out),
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
