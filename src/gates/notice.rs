//! An Event that a decision calls for, apart from the Pod or Deployment that is to get it.

use crate::shared::events::EventType;

#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub event_type: EventType,
    pub reason: &'static str,
    pub note: String,
}

impl Notice {
    pub fn normal(reason: &'static str, note: String) -> Self {
        Self { event_type: EventType::Normal, reason, note }
    }

    pub fn warning(reason: &'static str, note: String) -> Self {
        Self { event_type: EventType::Warning, reason, note }
    }
}
