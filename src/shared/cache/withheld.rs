//! Withheld liveness restarts. The waves know of them, and the reports count them.

use std::{collections::HashMap, sync::Mutex};

use crate::shared::{WorkloadKey, lock};

/// The field of `probes.restarts` that withheld a restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WithheldBy {
    MaxConcurrent,
    UnlessDown,
}

impl WithheldBy {
    pub const ALL: [Self; 2] = [Self::MaxConcurrent, Self::UnlessDown];

    pub fn as_label(self) -> &'static str {
        match self {
            Self::MaxConcurrent => "max_concurrent",
            Self::UnlessDown => "unless_down",
        }
    }
}

#[derive(Debug, Default)]
pub struct WithheldRestarts(Mutex<HashMap<(WorkloadKey, WithheldBy), u32>>);

impl WithheldRestarts {
    pub fn add(&self, key: &WorkloadKey, cause: WithheldBy) {
        *lock(&self.0).entry((key.clone(), cause)).or_default() += 1;
    }

    /// How many there have been since the last call.
    pub fn take(&self) -> HashMap<(WorkloadKey, WithheldBy), u32> {
        std::mem::take(&mut lock(&self.0))
    }
}
