//! Where an object was written.

use std::sync::Arc;

use serde_json::Value;

use super::lines::Lines;

/// How a file came to be read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    /// It was not named itself, so it may be something other than a manifest.
    pub in_folder: bool,
    /// A kustomization lists it under `resources`, so it is not a patch.
    pub is_resource: bool,
}

/// Where an object was written.
#[derive(Debug)]
pub struct Source {
    pub file: Arc<str>,
    pub(super) lines: Lines,
    pub(super) origin: Origin,
}

/// What is wrong at one place in an object.
#[derive(Debug)]
pub struct Fault {
    pub pointer: String,
    pub message: String,
}

impl Source {
    pub fn line(&self, object: &Value, pointer: &str) -> usize {
        self.lines.find(object, pointer)
    }

    /// Where one of the object's top-level fields was written.
    pub(super) fn part(&self, object: &Value, key: &str) -> Option<Self> {
        let position = object.as_object()?.keys().position(|field| field == key)?;
        Some(Self {
            file: Arc::clone(&self.file),
            lines: self.lines.children.get(position)?.clone(),
            origin: self.origin,
        })
    }

    /// `FILE:LINE` of the object's start.
    pub fn start(&self) -> String {
        format!("{}:{}", self.file, self.lines.line)
    }

    /// `FILE:LINE: MESSAGE`.
    pub fn describe(&self, object: &Value, fault: &Fault) -> String {
        format!("{}:{}: {}", self.file, self.line(object, &fault.pointer), fault.message)
    }
}
