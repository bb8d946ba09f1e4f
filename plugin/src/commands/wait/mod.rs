//! `wait`: follows a release to its end, and fails as soon as a part of it does.

mod judge;
mod look;

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::Serialize;

use self::{
    judge::{Culprit, Standing},
    look::Look,
};
use super::{explain, verdict::Verdict};
use crate::{
    args::{Scope, TextOrJson, Wait},
    cluster::{self, Cluster, Reference},
    terminal::{self, BOLD, DIM, GREEN, Output, PLAIN, RED},
};

const POLL: Duration = Duration::from_millis(500);
/// A changed policy or a deleted Job does not change the workload's generation, so what is already there at the start
/// may be about to change.
const SETTLE: Duration = Duration::from_secs(2);
/// What keeps a Pod from being created is often applied a moment after it.
const PATIENCE: Duration = Duration::from_secs(10);
const BETWEEN_POLICY_READS: Duration = Duration::from_secs(5);

#[derive(Default, Serialize)]
struct Ending {
    workload: String,
    result: &'static str,
    seconds: u64,
    message: String,
    #[serde(flatten)]
    evidence: explain::Evidence,
}

pub async fn run(args: &Wait, scope: &Scope, out: &mut Output) -> Result<Verdict> {
    let reference = Reference::parse_rolling(&args.workload)?;
    let cluster = Cluster::connect(scope).await?;
    let (began, is_text) = (Instant::now(), args.output == TextOrJson::Text);
    let mut policies = (explain::current_policies(&cluster).await?, began);
    let mut last = (Standing::Waiting(String::new()), began);
    let standing = loop {
        let look = async {
            if policies.1.elapsed() >= BETWEEN_POLICY_READS {
                policies = (explain::current_policies(&cluster).await?, Instant::now());
            }
            Look::take(&cluster, &reference, &policies.0).await
        };
        let standing = match look.await {
            Ok(look) => judge::judge(&look),
            // A long release should survive a restart of the API server.
            Err(error) if !last.0.message().is_empty() && cluster::code(&error).is_none_or(|it| it >= 429) => {
                Standing::Waiting(format!("{error:#}"))
            }
            Err(error) => return Err(error),
        };
        if is_text
            && standing.message() != last.0.message()
            && matches!(standing, Standing::Waiting(_) | Standing::Blocked(..))
        {
            let elapsed = terminal::duration(began.elapsed().as_secs().try_into()?);
            out.line(&[(DIM, format!("{elapsed:>6}  ")), (PLAIN, standing.message().to_owned())])?;
            std::io::Write::flush(out)?;
        }
        let is_still_blocked = matches!((&standing, &last.0), (Standing::Blocked(..), Standing::Blocked(..)));
        last = (standing, if is_still_blocked { last.1 } else { Instant::now() });
        let is_over = match last.0 {
            Standing::Done(_) | Standing::Failed(..) => began.elapsed() >= SETTLE,
            Standing::Blocked(..) => last.1.elapsed() >= PATIENCE,
            Standing::Waiting(_) => false,
        };
        if is_over || began.elapsed() >= args.timeout {
            break last.0;
        }
        tokio::time::sleep(POLL).await;
    };

    let (result, evidence) = match &standing {
        Standing::Done(_) => ("Succeeded", explain::Evidence::default()),
        Standing::Waiting(_) => ("TimedOut", explain::Evidence::default()),
        Standing::Failed(_, culprit) | Standing::Blocked(_, culprit) => ("Failed", evidence(&cluster, culprit).await),
    };
    let (workload, seconds) = (format!("{}/{}", reference.kind.name, reference.name), began.elapsed().as_secs());
    let ending = Ending { workload, result, seconds, message: standing.message().to_owned(), evidence };
    if !is_text {
        std::io::Write::write_all(out, (terminal::json(&ending)? + "\n").as_bytes())?;
    }
    match standing {
        Standing::Waiting(what) => bail!("the release of {} has not ended after {seconds} s: {what}", ending.workload),
        Standing::Done(_) if is_text => out.line(&[(GREEN, format!("{}: {}", ending.workload, ending.message))])?,
        _ if is_text => print_failure(out, &ending)?,
        _ => {}
    }
    Ok(if result == "Succeeded" { Verdict::Pass } else { Verdict::Fail })
}

async fn evidence(cluster: &Cluster, culprit: &Culprit) -> explain::Evidence {
    match culprit {
        Culprit::Job(name) => explain::Evidence::of_job(cluster, name).await,
        Culprit::Pod(pod) => explain::Evidence::of_pod(cluster, (**pod).clone()).await,
        Culprit::None => explain::Evidence::default(),
    }
}

fn print_failure(out: &mut Output, Ending { workload, message, evidence, .. }: &Ending) -> Result<()> {
    let is_named = message.strip_prefix(workload).is_some_and(|rest| rest.starts_with([':', ' ']));
    out.line(&[(RED, if is_named { message.clone() } else { format!("{workload}: {message}") })])?;
    for cause in &evidence.causes {
        out.line(&[(PLAIN, cause)])?;
    }
    if let Some((pod, container)) =
        evidence.pod.as_ref().zip(evidence.container.as_ref()).filter(|_| !evidence.log.is_empty())
    {
        out.line(&[(BOLD, format!("The end of the log of {container} in {pod}:"))])?;
        evidence.log.iter().try_for_each(|line| out.line(&[(PLAIN, format!("  {line}"))]))?;
    }
    Ok(())
}
