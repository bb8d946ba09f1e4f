//! The mark that policies leave on a Pod.

use std::{fmt, sync::Arc};

use super::{Policy, PolicyId};

/// `POLICY@HASH` for each enforcing policy, strongest first, with commas between. Empty where none matches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stamp(String);

impl Stamp {
    pub(super) fn of(policies: &[Arc<Policy>]) -> Self {
        Self(policies.iter().map(|policy| format!("{}@{}", policy.id, policy.hash)).collect::<Vec<_>>().join(","))
    }

    /// A Pod's stamp, from its annotation.
    pub fn read(annotation: Option<&str>) -> Self {
        Self(annotation.unwrap_or_default().to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Each policy with its hash.
    pub fn entries(&self) -> impl Iterator<Item = (PolicyId, &str)> {
        self.0.split(',').filter_map(|entry| entry.split_once('@')).map(|(policy, hash)| (policy.into(), hash))
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
