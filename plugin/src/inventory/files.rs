//! Fills an inventory from files.

use anyhow::{Context as _, Result, anyhow};
use lifecycle_engine::{k8s::workload::Workload, policy::PolicyId};
use serde_json::Value;

use super::objects::{Extent, Inventory};
use crate::{
    args::{Files, Scope},
    input::{self, Source, Unreadable, kustomize, schema::PolicyValidator, unrendered::UnrenderedObjects},
    manifest::{
        self, Kind, custom,
        policy::{decode_valid_policy, is_policy},
    },
    terminal,
};

/// A Rollout that has `workloadRef` in place of a Pod template.
struct Reference {
    namespace: String,
    rollout: Workload,
    target: Workload,
    place: String,
}

impl Inventory {
    /// Fails if any file cannot be read.
    pub fn from_files(files: &Files, scope: &Scope) -> Result<Self> {
        let (inventory, unreadable) = Self::from_readable_files(files, scope);
        unreadable.into_result().map(|()| inventory)
    }

    pub fn from_readable_files(files: &Files, scope: &Scope) -> (Self, Unreadable) {
        Self::from_objects(files, scope.namespace.as_deref().unwrap_or("default"), |accept| input::read(files, accept))
    }

    /// `read` hands over the objects of `files`.
    pub fn from_objects(
        files: &Files,
        default_namespace: &str,
        read: impl FnOnce(&mut dyn FnMut(Value, Source) -> Result<()>) -> input::Outcome,
    ) -> (Self, Unreadable) {
        let mut inventory = Self::new(default_namespace);
        inventory.extra_labels = files.namespace_labels.iter().cloned().collect();
        let (mut validator, mut references, mut unrendered) = (None, Vec::new(), UnrenderedObjects::default());
        let input::Outcome { unreadable, has_unrendered, .. } = read(&mut |object, source| {
            if let Some((kind, name)) = custom::workload_ref(&object) {
                references.push(Reference {
                    namespace: inventory.namespace_of(&object),
                    rollout: Workload::new("Rollout", manifest::name(&object)),
                    target: Workload::new(kind, name),
                    place: source.start(),
                });
            }
            if !is_policy(&object) {
                if Kind::of(&object).or_else(|| custom::kind_of(&object)).is_none() {
                    unrendered.add(&object, &source);
                }
                inventory.add(&object, Some(source))
            } else if kustomize::has_directive(&object) {
                input::workload::warn_of_patch(&object, &source);
                Ok(())
            } else {
                inventory.add_policy(object, source, validator.get_or_insert_with(PolicyValidator::new))
            }
        });
        unrendered.warn();
        inventory.has_unrendered = has_unrendered || !unrendered.is_empty();
        if inventory.is_empty() && unreadable.is_empty() {
            terminal::warn("the input has no Kubernetes object");
        }
        inventory.extent = if unreadable.is_empty() { Extent::Files } else { Extent::Incomplete };
        inventory.follow(references);
        inventory.link();
        (inventory, unreadable)
    }

    /// `FILE:LINE` of a policy from a file.
    pub fn place_of(&self, policy: &PolicyId) -> Option<String> {
        self.written.get(policy).map(|(_, source)| source.start())
    }

    /// A template that a Rollout refers to is judged where it is written, as the Rollout's.
    fn follow(&mut self, references: Vec<Reference>) {
        for Reference { namespace, rollout, target, place } in references {
            let mut workloads = self.entries.iter_mut().filter_map(|entry| entry.pods.as_mut());
            match workloads.find(|pods| pods.workload == target && pods.namespace == namespace) {
                Some(pods) => (pods.workload, pods.is_referenced) = (rollout, true),
                None => terminal::warn(&format!(
                    "{place}: {rollout} uses the Pod template of {target}, which is not in the input or belongs to \
                     another Rollout; skipping it"
                )),
            }
        }
    }

    fn add_policy(&mut self, object: Value, source: Source, validator: &mut PolicyValidator) -> Result<()> {
        let mut stored = validator.validate(&object).map_err(|faults| {
            let lines =
                faults.iter().map(|fault| terminal::escape_controls(&source.describe(&object, fault)).into_owned());
            anyhow!(lines.collect::<Vec<_>>().join("\n"))
        })?;
        stored["metadata"]["namespace"] = self.namespace_of(&object).into();
        let policy = decode_valid_policy(&stored).with_context(|| source.start())?;
        let (id, place) = (&policy.id, source.start());
        if let Some((_, earlier)) = self.written.insert(id.clone(), (object, source)) {
            let earlier = earlier.start();
            terminal::warn(&format!("{place}: the policy {id} replaces the policy of the same name at {earlier}"));
        }
        self.policies.insert(policy);
        Ok(())
    }
}
