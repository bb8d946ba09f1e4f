//! What a rule has found, and where.

use super::view::Container;
use crate::api::Rule;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub rule: Rule,
    pub container: Option<String>,
    /// A JSON pointer into the Pod. What it names may be absent, where the absence is the finding.
    pub pointer: String,
    /// The numbers and the fix.
    pub message: String,
}

impl Finding {
    /// A part of a policy that does not reach the Pod.
    pub fn not_applied(message: String) -> Self {
        Self { rule: Rule::PolicyNotApplied, container: None, pointer: "/spec".to_owned(), message }
    }
}

#[derive(Default)]
pub(super) struct Findings(pub Vec<Finding>);

impl Findings {
    /// `field` continues the container's own pointer.
    pub fn add(&mut self, rule: Rule, container: &Container, field: &str, message: String) {
        let pointer = format!("{}{field}", container.pointer());
        self.0.push(Finding { rule, container: Some(container.name.to_owned()), pointer, message });
    }

    pub fn add_for_pod(&mut self, rule: Rule, pointer: &str, message: String) {
        self.0.push(Finding { rule, container: None, pointer: pointer.to_owned(), message });
    }
}
