//! The public paths of this crate, which programs outside it rely on. The operator's own code does not use them.
//!
//! `tests/released/public_items.rs` lists every item that must stay here.

use std::collections::HashSet;

pub use lifecycle_engine::{admission, api, digest, mutate, names, pod, policy, rules, workload};
pub use lifecycle_plugin as cli;

pub use crate::shared::{cache, metrics};

pub mod operator {
    pub use crate::{
        shared::Installation,
        startup::{Options, main},
    };
}

pub mod controller {
    pub use crate::{
        shared::{API_TIMEOUT, Context, lease as leader},
        startup::jobs::run,
    };

    pub mod events {
        pub use crate::shared::events::{EventType as Tone, Events, reference};
    }

    pub mod gates {
        pub use crate::gates::{release_all, run};
    }

    pub mod observer {
        pub use crate::startup::jobs::report_and_restart as run;
    }
}

pub mod observe {
    pub use lifecycle_engine::{
        moment::Moment,
        status::is_failure,
        workload::owner::{controller, is_object_name},
    };

    pub use crate::{
        reports::observe::{Source as Sight, *},
        shared::WorkloadKey,
    };

    pub mod rollout {
        pub use crate::{
            rollouts::decide::*,
            shared::restarts::{Cohort, DeploymentState as Standing, Version, automatic},
        };
    }

    pub mod words {
        pub use lifecycle_engine::text::one_line;

        pub use crate::{
            reports::observe::messages::{how_to_replace as mend_stale, *},
            shared::restarts::rollout_failed,
        };
    }
}

impl observe::Fleet {
    /// The same as [`Self::rewrite_reports_not_in`].
    pub fn doubt_reports_but(&mut self, listed: &HashSet<observe::Uid>) {
        self.rewrite_reports_not_in(listed);
    }
}
