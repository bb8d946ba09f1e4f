//! What the operator writes into a Pod and the agent reads: plans, checks, paths and pauses. Nothing here does I/O.
//!
//! A plan is JSON in one argument of the agent's command. Plans live in running Pods and in backups of them, so this
//! is a stored format.
//!
//! | Command | Plan |
//! |---|---|
//! | `lifecycle-agent hook PLAN` | [`HookPlan`] |
//! | `lifecycle-agent init PLAN` | [`InitPlan`] |
//! | `lifecycle-agent step PLAN -- COMMAND…` | [`StepPlan`] |
//! | `lifecycle-probe probe PLAN [-- COMMAND…]` | [`ProbePlan`] |
//! | `lifecycle-relay serve PLAN` | [`relay::Plan`] |

pub mod busy;
pub mod check;
mod format;
pub mod gauge;
mod hook;
mod init;
mod paths;
pub mod pause;
mod probe;
pub mod relay;

pub use self::{
    check::{HttpRequest, PlannedCheck as Check},
    format::{MAX_BYTES, PlanError, VERSION, decode, encode},
    hook::{
        Action, HookKind, HookPlan, MESSAGE_PREFIX, OnFailure, OwnHook, Repeat, Step, WHEN_SECONDS, is_stop_signal,
        with_log_fallback,
    },
    init::{InitPlan, StepPlan, Wait},
    paths::{
        BIN_DIR, IMAGE_PATH, INSTALLED_PATH, LOG_PATH, PAUSE_DIR, PAUSE_FILE, PROBE_PATH, STATE_DIR, STOPPING_PATH,
        VOLUME_DIR,
    },
    probe::*,
};
