//! An Event that a decision calls for, apart from the Pod or Deployment that is to get it.

use crate::controller::events::Tone;

#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub tone: Tone,
    pub reason: &'static str,
    pub note: String,
}

impl Notice {
    pub fn normal(reason: &'static str, note: String) -> Self {
        Self { tone: Tone::Normal, reason, note }
    }

    pub fn warning(reason: &'static str, note: String) -> Self {
        Self { tone: Tone::Warning, reason, note }
    }
}
