//! Every public path of the first release. This file is a test by compiling. Add to it, but never remove from it.
#![allow(unused_imports)]

mod lifecycle_agent_plan {
    use lifecycle_agent::plan::{
        Action, BIN_DIR, Check, HookKind, HookPlan, HttpRequest, IMAGE_PATH, INSTALLED_PATH, InitPlan, LOG_PATH,
        MAX_BYTES, MESSAGE_PREFIX, OnFailure, OwnHook, PlanError, STATE_DIR, Step, StepPlan, VERSION, VOLUME_DIR, Wait,
        decode, encode,
    };
}

mod admission {
    use managed_lifecycle::admission::{Audit, Context, Decision, Denial, decide, ignored};
}

mod api {
    use managed_lifecycle::api::{
        Action, Check, Checks, ClusterManagedLifecycle, ClusterPolicySpec, ContainerPolicy, Dependency, Dns, Drain,
        DrainUntil, EnvSource, EnvVar, Exec, ExistingHook, ExistingProbe, FieldRef, Grpc, GrpcProbe, Header, Hook,
        HookRuns, HookStep, HttpGet, HttpPost, Init, InitRuns, InitStep, KeyRef, KillingProbe, LabelSelector,
        LabelValue, Learn, LearnMode, LifecycleReport, MAX_SECONDS, ManagedLifecycle, Mode, ObjectName, OnFailure,
        Operator, PodCounts, PolicySpec, PolicyStatus, Port, Probe, Probes, ReadinessProbe, Requirement, ResourceRef,
        Rollout, RolloutMode, RulePolicy, Scheme, Sidecar, Signal, Sleep, TcpSocket, Termination, Wait, crd_files,
    };
}

mod api_record {
    use managed_lifecycle::api::record::{GateRecord, Migration, MigrationState};
}

mod api_report {
    use managed_lifecycle::api::report::{
        Audit, ContainerReport, Counts, CutShort, Incident, Inspected, LifecycleReport, ReportSpec, ReportStatus,
        ReportedFinding, Role, RolloutRecord, RolloutState, ShutdownRecommendation, StartTimes, StartupRecommendation,
        StopTimes, Timing, WorkloadPods, WorkloadState,
    };
}

mod cache {
    use managed_lifecycle::cache::{Caches, Key, Rows, StoredPolicy, Table, events, paged};
}

mod cli {
    use managed_lifecycle::cli::main;
}

mod controller {
    use managed_lifecycle::controller::{API_TIMEOUT, Context, run};
}

mod controller_events {
    use managed_lifecycle::controller::events::{Events, Tone, reference};
}

mod controller_gates {
    use managed_lifecycle::controller::gates::{release_all, run};
}

mod controller_leader {
    use managed_lifecycle::controller::leader::Candidate;
}

mod controller_observer {
    use managed_lifecycle::controller::observer::run;
}

mod digest {
    use managed_lifecycle::digest::{of_json, of_text, suffixed};
}

mod metrics {
    use managed_lifecycle::metrics::{EventLoss, Metrics, Verdict, opts};
}

mod mutate {
    use managed_lifecycle::mutate::{
        Budgets, Malformed, MigrationPod, Mutation, Note, Request, Settings, Topic, changes, migration_pod, mutate,
        patch,
    };
}

mod names {
    use managed_lifecycle::names::{
        AGENT_CONTAINER, AGENT_VOLUME, CONTAINERS, GATE, GROUP, IGNORE, INSTALL_CONTAINER, MANAGER, MIRROR,
        NAMESPACE_NAME, NOTES, POLICIES, REQUIRED, REQUIRES, SKIP, STEP_ENV,
    };
}

mod observe {
    use managed_lifecycle::observe::{
        Cause, Census, Change, Draft, Fleet, Hint, Hook, Moment, Notice, Phase, Scope, Seen, Sight, SlimEvent, SlimPod,
        Transition, Uid, Work, WorkloadKey, Written, controller, is_failure, is_object_name, merge_patch,
    };
}

mod observe_inspect {
    use managed_lifecycle::observe::inspect::inspect;
}

mod observe_policy_status {
    use managed_lifecycle::observe::policy_status::{Assessment, Permissions};
}

mod observe_rollout {
    use managed_lifecycle::observe::rollout::{
        Cohort, Facts, RESTARTED_AT, Standing, Step, Version, automatic, ended_in, next,
    };
}

mod observe_words {
    use managed_lifecycle::observe::words::{incident, mend_stale, one_line, pods_are, rollout_failed};
}

mod operator {
    use managed_lifecycle::operator::{Installation, Options, main};
}

mod pod {
    use managed_lifecycle::pod::{
        DEFAULT_GRACE_SECONDS, InitCommand, Labels, NEVER_KILLS, PROBE_ACTIONS, ProbeKind, RESOURCES, Role, agent_plan,
        all_containers, annotation, argv, containers, effective_request, grace_seconds, init_containers, is_sidecar,
        is_windows, items, known_hook_seconds, known_plan_seconds, known_step_seconds, labels, long_running, name,
        named_port, never_kills, pod_level_request, port_number, probe_action, probe_allowance, probe_period, quantity,
        seconds, with_roles,
    };
}

mod pod_shell {
    use managed_lifecycle::pod::shell::{CLIENTS, Command, Joint, KILLERS, LOOKUPS, Script, excerpt, is_shell};
}

mod policy {
    use managed_lifecycle::policy::{
        ContainerRole, InvalidPolicy, Matched, Merged, MergedContainer, MergedHook, MergedProbes, MergedStep,
        NamedStep, Policy, PolicyId, PolicySet, Stamp, Target,
    };
}

mod rules {
    use managed_lifecycle::rules::{
        Finding, GraceLimit, Rule, Service, Severity, Subject, UnknownRule, check, ignored_by_annotation,
        read_ignore_annotation,
    };
}

mod webhook {
    use managed_lifecycle::webhook::{Issuance, Lifetimes, Webhook, keep_certificate, serve};
}

mod webhook_tls {
    use managed_lifecycle::webhook::tls::{crypto, new_key, server_config};
}

mod workload {
    use managed_lifecycle::workload::{Workload, controller};
}
