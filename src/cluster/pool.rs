//! Sharing of equal values, which is most of what keeps the records of Pods small.

use std::{borrow::Borrow, collections::HashSet, hash::Hash, sync::Arc};

/// One copy of each value that Pods have in common.
#[derive(Debug)]
pub struct Pool<T: ?Sized>(HashSet<Arc<T>>);

impl<T: ?Sized> Default for Pool<T> {
    fn default() -> Self {
        Self(HashSet::new())
    }
}

impl<T: ?Sized + Eq + Hash> Pool<T> {
    pub fn share(&mut self, value: impl Borrow<T> + Into<Arc<T>>) -> Arc<T> {
        if let Some(shared) = self.0.get(value.borrow()) {
            return shared.clone();
        }
        let shared = value.into();
        self.0.insert(shared.clone());
        shared
    }

    /// Forgets what no Pod uses any longer.
    pub fn sweep(&mut self) {
        self.0.retain(|value| Arc::strong_count(value) > 1);
    }
}
