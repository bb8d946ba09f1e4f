//! One leader among the replicas, by a Lease. Every write is guarded by the version that it was decided on.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{Api, api::PostParams};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::shared::Installation;

const LEASE_SECONDS: u16 = 15;
/// The leader stops work this long after its last renewal began, well before another replica may take over.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_PERIOD: Duration = Duration::from_secs(3);
const RETRY_PERIOD: Duration = Duration::from_secs(1);

pub struct Candidate {
    installation: Installation,
    api: Api<Lease>,
    /// The version last read, and since when. Expiry uses this replica's clock, as the holder's may differ.
    seen: Option<(Option<String>, Instant)>,
}

impl Candidate {
    pub fn new(installation: Installation) -> Self {
        Self { api: installation.api(), installation, seen: None }
    }

    /// Runs a fresh `work()` whenever this replica leads, and drops it when it no longer does. Returns only if the work
    /// does.
    pub async fn lead<F: Future<Output = ()>>(&mut self, work: impl Fn() -> F) {
        loop {
            let began = Instant::now();
            if self.hold(began + RENEW_DEADLINE).await == Some(true) {
                tracing::info!("became the leader");
                tokio::select! {
                    () = work() => return,
                    () = self.renew_from(began) => tracing::warn!("lost leadership"),
                }
            }
            sleep(RETRY_PERIOD).await;
        }
    }

    async fn renew_from(&mut self, mut renewed: Instant) {
        let mut pause = RENEW_PERIOD;
        while Instant::now() + pause < renewed + RENEW_DEADLINE {
            sleep(pause).await;
            let began = Instant::now();
            match self.hold(renewed + RENEW_DEADLINE).await {
                Some(true) => (renewed, pause) = (began, RENEW_PERIOD),
                Some(false) => return,
                None => pause = RETRY_PERIOD,
            }
        }
    }

    /// Whether this replica holds the Lease now; `None` if the API server didn't say.
    async fn hold(&mut self, deadline: Instant) -> Option<bool> {
        let result = timeout_at(deadline, self.take_or_renew()).await.ok()?;
        result.inspect_err(|error| tracing::warn!(%error, "cannot acquire or renew the leader election Lease")).ok()
    }

    async fn take_or_renew(&mut self) -> kube::Result<bool> {
        let Installation { name, replica, .. } = &self.installation;
        let stored = self.api.get_opt(name).await?;
        let version = stored.as_ref().and_then(|lease| lease.metadata.resource_version.clone());
        let unchanged = self.seen.take().filter(|(seen, _)| *seen == version);
        let (_, since) = self.seen.insert(unchanged.unwrap_or((version, Instant::now())));
        let spec = stored.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        let Some(spec) = claim(spec, replica, since.elapsed(), Timestamp::now()) else { return Ok(false) };
        match stored {
            Some(lease) => {
                drop(self.api.replace(name, &PostParams::default(), &Lease { spec: Some(spec), ..lease }).await?);
            }
            None => self.installation.create(name, Lease { spec: Some(spec), ..Lease::default() }).await?,
        }
        Ok(true)
    }

    /// Releases the Lease, so that the next leader need not wait for it to expire. The work must have stopped.
    pub async fn resign(&self) {
        let Installation { name, replica, .. } = &self.installation;
        let resign = async {
            let mut lease = self.api.get(name).await?;
            if let Some(spec) = lease.spec.as_mut().filter(|spec| spec.holder_identity.as_ref() == Some(replica)) {
                spec.holder_identity = None;
                self.api.replace(name, &PostParams::default(), &lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        if !matches!(timeout(RENEW_PERIOD, resign).await, Ok(Ok(()))) {
            tracing::info!("cannot release the leader election Lease, so it will expire instead");
        }
    }
}

/// The Lease as `replica` would hold it, unless another does and has renewed it lately.
fn claim(mut lease: LeaseSpec, replica: &str, unchanged_for: Duration, now: Timestamp) -> Option<LeaseSpec> {
    match lease.holder_identity.as_deref().unwrap_or_default() {
        holder if holder == replica => {}
        holder if holder.is_empty() || unchanged_for.as_secs() >= LEASE_SECONDS.into() => {
            lease.holder_identity = Some(replica.to_owned());
            lease.acquire_time = Some(MicroTime(now));
            lease.lease_transitions = Some(lease.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        _ => return None,
    }
    Some(LeaseSpec { renew_time: Some(MicroTime(now)), lease_duration_seconds: Some(LEASE_SECONDS.into()), ..lease })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_is_taken_only_when_free_or_expired() {
        let holder = |held_by: Option<&str>, unchanged| {
            let lease = LeaseSpec { holder_identity: held_by.map(str::to_owned), ..LeaseSpec::default() };
            claim(lease, "me", Duration::from_secs(unchanged), Timestamp::UNIX_EPOCH)
                .and_then(|lease| lease.holder_identity)
        };
        assert_eq!(holder(None, 0).as_deref(), Some("me"));
        assert_eq!(holder(Some("me"), 0).as_deref(), Some("me"));
        assert_eq!(holder(Some("other"), 14), None);
        assert_eq!(holder(Some("other"), 15).as_deref(), Some("me"));
    }
}
