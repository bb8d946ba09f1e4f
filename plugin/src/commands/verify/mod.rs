//! `verify`: does a rollout of this workload drop requests, and why?

mod chart;
mod client;
mod diagnose;
mod disruption;
mod endpoint;
mod fixes;
mod history;
mod manifest;
mod measure;
mod print;
mod recording;
mod spread;
mod status_line;
mod summary;
mod target;
#[cfg(test)]
mod tests;

use std::io::{self, Write};

use anyhow::{Result, anyhow};

use self::{client::ClientJob, disruption::Disruption, status_line::StatusLine, summary::Summary, target::Target};
use super::verdict::Verdict;
use crate::{
    args::{Scope, Verify, VerifyFormat},
    cluster::{
        Cluster, Filter, Reference,
        resources::{PODS, SERVICES},
    },
    junit,
    terminal::{self, Output},
};

pub async fn run(args: &Verify, scope: &Scope, out: &mut Output) -> Result<Verdict> {
    let summary = verify(args, scope).await;
    match (args.output, &summary) {
        (VerifyFormat::Junit, _) => {
            junit::write("kubectl lifecycle verify", &[print::case(args, summary.as_ref())], out)?;
        }
        (VerifyFormat::Text, Ok(summary)) => print::text(summary, out)?,
        (VerifyFormat::Json, Ok(summary)) => writeln!(out, "{}", terminal::json(summary)?)?,
        (_, Err(_)) => {}
    }
    Ok(if summary?.causes.is_empty() { Verdict::Pass } else { Verdict::Fail })
}

async fn verify(args: &Verify, scope: &Scope) -> Result<Summary> {
    let reference = Reference::parse(&args.workload)?;
    target::check_kind(reference.kind)?;
    let cluster = Cluster::connect_to_write(scope).await?;
    let workload = cluster.require(&reference).await?;
    let services = cluster.list(&SERVICES, Some(&cluster.namespace), &[]).await?;
    let selector =
        kube::core::Selector::from_iter(target::service_selector(reference.kind, &workload, &services, args)?);
    let pods = cluster.list(&PODS, Some(&cluster.namespace), &[Filter::Labels(&selector.to_string())]).await?;
    let target = Target::new(reference.kind, workload, &services, &pods, args)?;
    let job = manifest::job(&client::new_name(), &target, args, &client::environment(&cluster, &target, args).await?);
    if target.disruption == Disruption::Restart {
        // A missing permission should show before any load is sent.
        measure::restart(&cluster, &target, true).await?;
    }
    confirm(&cluster, &target, args)?;

    let interrupted = interruption()?;
    let client = ClientJob::create(&cluster, &job).await?;
    let status = StatusLine::new();
    let run = tokio::select! {
        run = Box::pin(measure::run(&cluster, &target, &client, args, &status)) => run,
        () = interrupted => Err(anyhow!("interrupted. A rollout that has begun continues")),
    };
    status.show("Removing the client", "");
    let removed = client.remove().await;
    drop(status);
    if let Err(error) = removed {
        terminal::warn(&format!("cannot remove Job {}: {error:#}. It will soon remove itself", client.name));
    }

    Summary::of(&run?, &target)
}

fn confirm(cluster: &Cluster, target: &Target, args: &Verify) -> Result<()> {
    let pods = terminal::count(target::wanted_pods(&target.object), "Pod");
    let change = match target.disruption {
        Disruption::Restart => format!("restart {}, which replaces its {pods}", target.workload),
        Disruption::Evict => format!("evict one Pod of {}, which has {pods}", target.workload),
    };
    let through =
        target.spread.bypassed.map(|setting| format!(", through a copy of that Service without its {setting}"));
    let (rate, url, through) = (target.plan.rate, target.url(), through.unwrap_or_default());
    let method = target.plan.method.as_ref().map(|method| format!("{method} ")).unwrap_or_default();
    let lines = [
        format!("In the namespace {} at {}, verify will:", cluster.namespace, cluster.server),
        format!("  1. start a client Pod that sends {rate} {method}requests a second to {url}{through}"),
        format!("  2. {change}"),
        "  3. remove the client Pod".to_owned(),
    ];
    terminal::confirm(&lines, "If the rollout is not safe, real requests will fail too. ", args.yes)
}

/// The handlers are installed at once, so that a signal during the Job's creation is not lost.
#[cfg(unix)]
fn interruption() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let [interrupt, terminate, hangup] =
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
    let mut signals = [interrupt?, terminate?, hangup?];
    Ok(async move {
        futures::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}

#[cfg(windows)]
fn interruption() -> io::Result<impl Future<Output = ()>> {
    let mut signal = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        signal.recv().await;
    })
}
