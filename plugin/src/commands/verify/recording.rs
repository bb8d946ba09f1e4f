//! What was recorded during a run, and whether that can give a verdict.

use anyhow::{Context, Result, bail, ensure};
use lifecycle_engine::{
    api::load::{Failure, FailureKind, Millis, Progress},
    base::text::one_line,
    k8s::service::Protocol,
};

use super::{history::PodHistories, target::Target};

/// All that was seen from the start of the baseline.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// The client's totals at that start, and at the end.
    pub first: Progress,
    pub last: Progress,
    pub failures: Vec<Failure>,
    pub histories: PodHistories,
    pub disrupted: Millis,
    /// Why the end was not awaited.
    pub unfinished: Option<String>,
}

/// If the client missed more than one request in this many, failures may have gone unseen.
const MISSED_ONE_IN: u64 = 10;

/// Fails if a run that begins like this could give no verdict.
pub fn check_baseline(Run { first, last, failures, .. }: &Run, target: &Target) -> Result<()> {
    let url = target.url();
    if let Some(status) = last.unexpected_status.filter(|_| failures.iter().any(|it| it.kind == FailureKind::Status)) {
        let expected: Vec<String> = target.plan.expected.iter().map(ToString::to_string).collect();
        let of_grpc = target.plan.protocol == Protocol::Grpc && status == 404;
        let hint = if of_grpc { ". For gRPC, 404 means that the server does not have this method" } else { "" };
        bail!(
            "{url} answers with status {status}, not {}, so nothing was restarted. Use --path and --header to send a \
             request that the app serves, or accept this answer with --expect-status {status}{hint}",
            expected.join(" or ")
        );
    }
    if let Some(failure) = failures.last() {
        let check = match (target.is_behind_proxy, target.plan.protocol) {
            (true, _) => {
                "Check that the URL can be reached from inside the cluster, and with a trusted certificate".to_owned()
            }
            (false, Protocol::Http1) => "Check --port and --path, that the port speaks plain HTTP".to_owned(),
            (false, protocol) => format!("Check --port and --path, that the port speaks {protocol} without TLS"),
        };
        bail!(
            "requests to {url} already fail ({}: {}), so nothing was restarted. {check}, and that no NetworkPolicy blocks \
             the client: see --client-labels",
            failure.kind.as_str(),
            one_line(last.error.as_deref().unwrap_or_default())
        );
    }
    check_pace(first, last, target.plan.rate).context("nothing was restarted")
}

/// Fails if the client, and not the app, limited the load.
pub(super) fn check_pace(first: &Progress, last: &Progress, rate: u32) -> Result<()> {
    let (sent, missed) = (last.total().sent - first.total().sent, last.missed - first.missed);
    ensure!(
        sent > 0 && missed * MISSED_ONE_IN <= sent + missed,
        "the client could not keep up with {rate} requests a second, and did not send {missed} of {}; lower --rate",
        sent + missed
    );
    Ok(())
}
