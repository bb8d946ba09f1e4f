//! A steady stream of real Pods through admission, to show what a fault does to them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use serde_json::{Value, json};

use crate::{Namespace, pod, run, until};

const BATCH: usize = 3;
const PAUSE: Duration = Duration::from_millis(200);

/// Its Pods are labelled `app: stream`. No scheduler takes them, so they cost the node nothing.
pub struct Creations<'a> {
    namespace: &'a Namespace,
    progress: Arc<Progress>,
    creator: Option<JoinHandle<Vec<String>>>,
}

#[derive(Default)]
struct Progress {
    batches: AtomicUsize,
    should_stop: AtomicBool,
}

#[derive(Debug)]
pub struct Created {
    /// All of the stream's Pods in the namespace, those of earlier streams too.
    pub count: usize,
    /// Those of them that have no stamp.
    pub missed: Vec<String>,
    /// What kubectl said of each Pod that was not created.
    pub refusals: Vec<String>,
}

impl<'a> Creations<'a> {
    /// Returns once Pods are being created.
    pub fn start(namespace: &'a Namespace) -> Self {
        let (progress, name) = (Arc::<Progress>::default(), namespace.name.clone());
        let shared = progress.clone();
        let creator = thread::spawn(move || {
            let mut refusals = Vec::new();
            while !shared.should_stop.load(Ordering::Relaxed) {
                let create = run("kubectl", &["create", "-n", &name, "--validate=false", "-f", "-"]);
                refusals.extend(create.input(batch().to_string()).result().err());
                shared.batches.fetch_add(1, Ordering::Relaxed);
                thread::sleep(PAUSE);
            }
            refusals
        });
        let creations = Self { namespace, progress, creator: Some(creator) };
        creations.await_more();
        creations
    }

    /// Returns once a whole batch has been sent from now on.
    pub fn await_more(&self) {
        let batches = || self.progress.batches.load(Ordering::Relaxed);
        let wanted = batches() + 2;
        until("more Pods to be created", || batches() >= wanted);
    }

    pub fn stop(mut self) -> Created {
        self.await_more();
        self.progress.should_stop.store(true, Ordering::Relaxed);
        let refusals = self.creator.take().unwrap().join().unwrap();
        let pods = self.namespace.list("pods", "app=stream");
        let missed = pods
            .iter()
            .map(|pod| &pod["metadata"])
            .filter(|it| it["annotations"]["managed-lifecycle.dev/policies"].is_null());
        let missed = missed.map(|it| format!("{} at {}", it["name"], it["creationTimestamp"])).collect();
        Created { count: pods.len(), missed, refusals }
    }

    /// For a fault that has ended, and in which the API server could not call us: Pods may have been missed, but
    /// none was refused, and none is missed from now on.
    #[track_caller]
    pub fn assert_recovered(self) {
        let namespace = self.namespace;
        let during = self.stop();
        let after = Creations::start(namespace).stop();
        assert_eq!([during.refusals, after.refusals].concat(), [""; 0]);
        assert!(after.count > during.count);
        assert_eq!(after.missed, during.missed);
    }
}

impl Drop for Creations<'_> {
    fn drop(&mut self) {
        self.progress.should_stop.store(true, Ordering::Relaxed);
    }
}

impl Created {
    #[track_caller]
    pub fn assert_none_refused_or_missed(&self) {
        assert!(self.count > 0 && self.missed.is_empty() && self.refusals.is_empty(), "{self:#?}");
    }

    /// While the API server is down it takes no Pod, which is not our doing.
    #[track_caller]
    pub fn assert_none_refused_by_a_webhook(&self) {
        assert!(self.count > 0 && !self.refusals.concat().contains("webhook"), "{self:#?}");
    }
}

fn batch() -> Value {
    let pods = [(); BATCH].map(|()| {
        let mut pod = pod::fixture(&format!("stream-{}{}", crate::unique(), crate::unique()), "stream", "serve");
        pod["spec"]["schedulerName"] = "none".into();
        pod
    });
    json!({"apiVersion": "v1", "kind": "List", "items": pods})
}
