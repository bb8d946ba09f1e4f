//! Makes [`Write`]s. A leader's writer makes them only while it holds the Lease.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{StreamExt, TryFutureExt, stream};
use kube::{Client, core::Status};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::time::Instant;

use super::{
    client::{is_gone, is_transient},
    recovery::lock,
    refusals::Refusals,
    term::{Claim, Term},
    write::{Fingerprint, Subject, Write},
};

/// Far more writes than a watch can lag behind.
const MAX_REPLACED: usize = 4096;

#[derive(Clone)]
pub struct Writer {
    client: Client,
    term: Option<Arc<Term>>,
    /// The versions that this writer has replaced. A view shows such a version until its watch catches up. A write
    /// that is decided on it would conflict, so it is not sent.
    replaced: Arc<Mutex<HashSet<Subject>>>,
    refusals: Arc<Mutex<Refusals>>,
}

/// The API server's answer.
pub struct Written(String);

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("the object has changed since it was read")]
    Outdated,
    #[error("the object or its namespace is gone")]
    Gone,
    #[error("this replica is no longer the leader")]
    Deposed,
    #[error("an earlier creation may still be under way")]
    Claimed,
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    /// The write may have been made, or may still be.
    #[error(transparent)]
    Failed(kube::Error),
}

impl Writer {
    /// For what every replica does, and for cleaning up after the last one.
    pub fn without_lease(client: Client) -> Self {
        Self { client, term: None, replaced: Arc::default(), refusals: Arc::default() }
    }

    pub(super) fn for_term(client: Client, term: Arc<Term>) -> Self {
        Self { term: Some(term), ..Self::without_lease(client) }
    }

    pub async fn write(&self, write: &Write) -> Result<Written, WriteError> {
        if lock(&self.replaced).contains(&write.subject) {
            return Err(WriteError::Outdated);
        }
        let _under_way = match &self.term {
            Some(term) => Some(term.begin_write().ok_or(WriteError::Deposed)?),
            None => None,
        };
        let written = Written(self.send(write).await?);
        if write.subject.read_version().is_some_and(|read| written.version().is_some_and(|new| new != read)) {
            let mut replaced = lock(&self.replaced);
            if replaced.len() >= MAX_REPLACED {
                *replaced = HashSet::new();
            }
            replaced.insert(write.subject.clone());
        }
        Ok(written)
    }

    /// During the pause after a refusal, the same write gets the same answer without a request.
    async fn send(&self, write: &Write) -> kube::Result<String> {
        let request = write.request()?;
        let fingerprint = Fingerprint::of(&request);
        if let Some((status, _)) = lock(&self.refusals).standing(fingerprint, Instant::now()) {
            return Err(kube::Error::Api(status.clone().into()));
        }
        let answer = self.client.request_text(request).await;
        if let Err(kube::Error::Api(status)) = &answer
            && is_refusal(status)
        {
            lock(&self.refusals).add(fingerprint, status.clone(), Instant::now());
        }
        answer
    }

    /// The time until this write would be sent again, if it has just been refused.
    pub fn pause_left(&self, write: &Write) -> Option<Duration> {
        let fingerprint = Fingerprint::of(&write.request().ok()?);
        lock(&self.refusals).standing(fingerprint, Instant::now()).map(|(_, left)| left)
    }

    /// For a write that has nothing left to do if its object is gone. Returns whether it was made.
    pub async fn write_unless_gone(&self, write: &Write) -> Result<bool, WriteError> {
        Ok(unless_gone(self.write(write).await)?.is_some())
    }

    /// Makes independent writes, several at once. One that fails does not stop the others.
    pub async fn write_all(&self, writes: &[Write], at_once: usize) -> anyhow::Result<()> {
        let sent: Vec<_> = writes.iter().map(|write| self.write(write).map_ok(drop)).collect();
        worst(stream::iter(sent).buffer_unordered(at_once).collect::<Vec<_>>().await)
    }

    /// Creates one of a set of objects that exclude each other, after a list has shown none of them.
    ///
    /// A list does not show a creation that is still on its way, from this leader or an earlier one. So each is first
    /// claimed in the Lease, and no other in its set is created until its outcome is known.
    pub async fn create_exclusive(&self, set: &str, write: &Write) -> Result<Written, WriteError> {
        let term = self.term.as_ref().ok_or(WriteError::Deposed)?;
        let mut earlier = term.claims().get(set).cloned();
        if earlier.as_ref().is_some_and(|claim| claim.name != write.name()) {
            return Err(WriteError::Claimed);
        }
        term.claims().insert(set.to_owned(), Claim::new(write.name(), earlier.is_some()));
        let result = match term.renew().await {
            Ok(true) => match self.write(write).await {
                unknown @ Err(WriteError::Failed(_)) => return unknown,
                answered => answered,
            },
            Ok(false) => Err(WriteError::Deposed),
            Err(error) => Err(WriteError::Failed(error)),
        };
        // This request is over, which says nothing of an earlier one.
        if let Some(claim) = &mut earlier {
            claim.is_repeated |= result.is_ok();
        }
        let mut claims = term.claims();
        claims.remove(set);
        claims.extend(earlier.map(|claim| (set.to_owned(), claim)));
        result
    }

    /// Takes the result of a list of such a set. A claim has served its purpose once its one request has arrived.
    pub fn listed_exclusive(&self, set: &str, is_listed: impl Fn(&str) -> bool) {
        if let Some(term) = &self.term {
            term.claims().retain(|it, claim| it != set || claim.is_repeated || !is_listed(&claim.name));
        }
    }
}

impl Written {
    pub fn decode<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(&self.0)
    }

    fn version(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata {
            resource_version: String,
        }
        Some(self.decode::<Object>().ok()?.metadata.resource_version)
    }
}

impl From<kube::Error> for WriteError {
    fn from(error: kube::Error) -> Self {
        let is_transient = is_transient(&error);
        match error {
            kube::Error::Api(status) if status.code == 409 => Self::Outdated,
            kube::Error::Api(status) if is_gone(&status) => Self::Gone,
            kube::Error::Api(status) if !is_transient => Self::Refused(status),
            error => Self::Failed(error),
        }
    }
}

/// A conflict is not a refusal: it ends when a watch catches up.
fn is_refusal(status: &Status) -> bool {
    (400..500).contains(&status.code) && status.code != 409 && !is_gone(status)
}

impl WriteError {
    /// Whether it only calls for a new decision, and is no fault.
    pub fn is_routine(&self) -> bool {
        !matches!(self, Self::Refused(_) | Self::Failed(_))
    }
}

pub fn is_routine(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(WriteError::is_routine)
}

/// The most serious failure among the results of independent writes.
pub fn worst<E: Into<anyhow::Error>>(results: impl IntoIterator<Item = Result<(), E>>) -> anyhow::Result<()> {
    results.into_iter().filter_map(Result::err).map(Into::into).min_by_key(is_routine).map_or(Ok(()), Err)
}

/// Turns "gone" into `None`.
pub fn unless_gone<T>(result: Result<T, WriteError>) -> Result<Option<T>, WriteError> {
    match result {
        Err(WriteError::Gone) => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use hyper::{Method, Request, Response};
    use k8s_openapi::api::{batch::v1::Job, coordination::v1::Lease};
    use kube::client::Body;
    use serde_json::json;
    use tokio::time::sleep;

    use super::*;
    use crate::runtime::installation::Installation;

    /// The milliseconds at which requests arrive, if each Pod's eviction is wanted ten times a second.
    async fn requests(code: u16, pods: &[&str]) -> Vec<u128> {
        let (arrived, began) = (Arc::new(Mutex::new(Vec::new())), Instant::now());
        let log = arrived.clone();
        let service = tower::service_fn(move |_| {
            lock(&log).push(began.elapsed().as_millis());
            let status = json!({"status": "Failure", "code": code, "message": "no"}).to_string().into_bytes();
            async move { Ok::<_, Infallible>(Response::builder().status(code).body(Body::from(status)).unwrap()) }
        });
        let (writer, mut errors) = (Writer::without_lease(Client::new(service, "shop")), HashSet::new());
        for _ in 0..120 {
            for pod in pods {
                errors.insert(writer.write(&Write::evict("shop", pod, "1", None)).await.err().unwrap().to_string());
            }
            sleep(Duration::from_millis(100)).await;
        }
        assert_eq!(errors.len(), 1, "{errors:?}");
        lock(&arrived).clone()
    }

    #[tokio::test(start_paused = true)]
    async fn each_refused_write_has_pauses_of_its_own_that_grow_to_a_limit() {
        for code in [403, 422, 429] {
            assert_eq!(requests(code, &["a"]).await, [0, 500, 1500, 3500, 7500, 11_500]);
        }
        assert_eq!(requests(429, &["a", "b"]).await[..4], [0, 0, 500, 500]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_conflict_or_a_fault_of_the_server_is_no_refusal() {
        for code in [404, 409, 500] {
            assert_eq!(requests(code, &["a"]).await.len(), 120);
        }
    }

    /// The writer of a new term. Its API server keeps the Lease, and breaks the connection of every other request.
    fn leader(lease: &Arc<Mutex<Lease>>) -> Writer {
        let stored = lease.clone();
        let service = tower::service_fn(move |request: Request<Body>| {
            let stored = stored.clone();
            async move {
                let (head, body) = request.into_parts();
                anyhow::ensure!(head.uri.path().contains("/leases/"), "the connection was reset");
                if head.method == Method::PUT {
                    let sent = serde_json::from_slice(&body.collect_bytes().await?)?;
                    *lock(&stored) = sent;
                }
                Ok(Response::new(Body::from(serde_json::to_vec(&*lock(&stored))?)))
            }
        });
        let (client, [namespace, name, replica]) =
            (Client::new(service, "shop"), ["shop", "lease", "me"].map(String::from));
        let installation = Installation { client: client.clone(), namespace, name, replica };
        Writer::for_term(client, Arc::new(Term::new(installation, &lock(lease), Instant::now())))
    }

    #[tokio::test(start_paused = true)]
    async fn an_unanswered_creation_excludes_the_rest_of_its_set_until_it_is_listed() {
        let held = json!({"metadata": {"name": "lease"}, "spec": {"holderIdentity": "me"}});
        let lease = Arc::new(Mutex::new(serde_json::from_value(held).unwrap()));
        let is_sent = async |writer: &Writer, set, name| {
            let write = Write::create::<Job>("shop", json!({"metadata": {"name": name}}));
            match writer.create_exclusive(set, &write).await.err().unwrap() {
                WriteError::Claimed => false,
                WriteError::Failed(_) => true,
                error => panic!("{error}"),
            }
        };
        let first = leader(&lease);
        assert!(is_sent(&first, "orders", "a").await);
        assert!(!is_sent(&first, "orders", "b").await);
        assert!(is_sent(&first, "billing", "c").await);

        let next = leader(&lease);
        assert!(!is_sent(&next, "orders", "b").await);
        next.listed_exclusive("orders", |name| name == "a");
        assert!(is_sent(&next, "orders", "b").await);
    }
}
