//! What a hook has done so far, so that a second call of the hook or a restart does not do it again.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File, OpenOptions, TryLockError},
    io,
    path::PathBuf,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::paths;

const LOCK_POLL: Duration = Duration::from_millis(25);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    Succeeded,
    /// Its `when` checks have not passed.
    Skipped,
    /// A drain or a `waitUntilIdle` has stopped waiting, which is not a failure.
    GaveUp(String),
    Failed(String),
}

#[derive(Default, Serialize, Deserialize)]
struct Entries {
    /// The run of the container that `outcomes` belong to.
    instance: Option<String>,
    /// By position in the chain.
    outcomes: BTreeMap<usize, Outcome>,
    succeeded_in_pod: BTreeSet<String>,
}

/// The default remembers nothing beyond this process.
#[derive(Default)]
pub struct Progress {
    entries: Entries,
    store: Option<Store>,
}

struct Store {
    path: PathBuf,
    /// The kernel lets go of it however the agent ends.
    _lock: File,
}

impl Progress {
    /// Waits for any other run of this hook to end.
    pub async fn open(hook: &str, instance: Option<String>, on_wait: impl FnOnce()) -> io::Result<Self> {
        let mut on_wait = Some(on_wait);
        let lock = OpenOptions::new().create(true).append(true).open(paths::state(&format!("{hook}.lock")))?;
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) => {
                    if let Some(tell) = on_wait.take() {
                        tell();
                    }
                    tokio::time::sleep(LOCK_POLL).await;
                }
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        let path = paths::state(&format!("{hook}.json"));
        let stored = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let mut entries: Entries = stored.unwrap_or_default();
        if instance.is_none() || instance != entries.instance {
            entries.instance = instance;
            entries.outcomes.clear();
        }
        Ok(Self { entries, store: Some(Store { path, _lock: lock }) })
    }

    pub fn outcome(&self, position: usize) -> Option<&Outcome> {
        self.entries.outcomes.get(&position)
    }

    pub fn has_succeeded_in_pod(&self, name: &str) -> bool {
        self.entries.succeeded_in_pod.contains(name)
    }

    pub fn record(&mut self, position: usize, once_per_pod: Option<&str>, outcome: Outcome) -> io::Result<()> {
        if let (Some(name), Outcome::Succeeded) = (once_per_pod, &outcome) {
            self.entries.succeeded_in_pod.insert(name.to_owned());
        }
        self.entries.outcomes.insert(position, outcome);
        let Some(Store { path, .. }) = &self.store else { return Ok(()) };
        // The container can be killed at any moment.
        let draft = path.with_extension("new");
        fs::write(&draft, serde_json::to_vec(&self.entries)?)?;
        fs::rename(draft, path)
    }
}
