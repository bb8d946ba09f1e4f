//! One module for each command.

mod audit;
pub mod complete;
mod explain;
mod lint;
mod liveness;
mod preview;
mod render;
mod rerun;
mod suggest;
mod timeline;
pub mod verdict;
mod verify;
mod wait;

use anyhow::Result;

use self::verdict::Verdict;
use crate::{
    args::{Args, Command},
    cluster::block_on,
    terminal::Output,
};

pub fn run(args: &Args, out: &mut Output) -> Result<Verdict> {
    match &args.command {
        Command::Audit(audit) => audit::run(audit, &args.scope, out),
        Command::Render(render) => render::run(render, &args.scope, out),
        Command::Verify(verify) => block_on(verify::run(verify, &args.scope, out)),
        Command::Suggest(suggest) => suggest::run(suggest, &args.scope, out),
        Command::Preview(preview) => preview::run(preview, &args.scope, out),
        Command::Lint(lint) => lint::run(lint, &args.scope, out),
        Command::Explain(explain) => block_on(explain::run(explain, &args.scope, out)),
        Command::Timeline(timeline) => block_on(timeline::run(timeline, &args.scope, out)),
        Command::Wait(wait) => block_on(wait::run(wait, &args.scope, out)),
        Command::Rerun(rerun) => block_on(rerun::run(rerun, &args.scope, out)),
        Command::Liveness(liveness) => block_on(liveness::run(liveness, &args.scope, out)),
        Command::Completion { shell } => complete::script(*shell, out),
    }
}
