//! Readers for a Pod as raw JSON. They take Pods as the API server has defaulted them and as people write them.

mod agent_probe;
mod container;
mod fields;
mod hook_time;
mod ports;
mod probe;
mod proxies;
mod readiness;
pub mod relay;
mod requests;
mod restart;
pub mod shell;

pub(crate) use self::restart::RestartRule;
pub use self::{
    agent_probe::{AgentProbe, CHECKS, calls_agent, checks_only_memory, inner_probe, restart_guard},
    container::{InitCommand, Role, argv, with_roles},
    fields::{
        DEFAULT_GRACE_SECONDS, Labels, all_containers, annotation, container_in_field_path, containers, field,
        grace_seconds, has_node, images, init_containers, is_sidecar, is_windows, items, labels, long_running, name,
        seconds,
    },
    hook_time::{HookTime, agent_plan, has_post_start, known_hook_seconds, known_plan_seconds, step_fault},
    ports::{declared_ports, named_port, port_number, serves_clients},
    probe::{
        NEVER_KILLS, PROBE_ACTIONS, ProbeKind, has_only, never_kills, probe_action, probe_allowance, probe_period,
    },
    proxies::ProxyTrait,
    readiness::delay_guards_traffic,
    requests::{RESOURCES, effective_request, is_guaranteed, pod_level_request, quantity},
    restart::{RestartRules, may_restart_all},
};
