//! One entry in a list of checks.

use lifecycle_plan::check::Checks;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::validation::exactly_one;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    exactly_one(Checks::KEYS, "put each check in a separate entry, starting with a dash")
]))]
pub struct ProbeCheck(pub Checks);
