//! Startup CPU boosts. Their job knows of them, and the reports count them.

use std::{collections::HashMap, sync::Mutex};

use crate::shared::{WorkloadKey, lock};

#[derive(Clone, Copy, Debug, Default)]
pub struct BoostCounts {
    pub boosted: u32,
    pub refused: u32,
}

#[derive(Debug, Default)]
pub struct Boosts(Mutex<HashMap<WorkloadKey, BoostCounts>>);

impl Boosts {
    pub fn add(&self, key: &WorkloadKey, count: impl FnOnce(&mut BoostCounts)) {
        count(lock(&self.0).entry(key.clone()).or_default());
    }

    /// How many there have been since the last call.
    pub fn take(&self) -> HashMap<WorkloadKey, BoostCounts> {
        std::mem::take(&mut lock(&self.0))
    }
}
