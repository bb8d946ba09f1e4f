//! The rules' names, severities and texts. `docs/rules.md` is generated from them.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// Gravest first. Doc comments on variants would turn the CRD's plain enum into a oneOf.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    PrestopExceedsGrace,
    HookTcpSocket,
    ProbePortUnknown,
    ProbeInvalid,
    WaitForOwnService,
    JobNeverCompletes,
    PoststartHttpRace,
    HookVariableNotExpanded,
    LivenessBeforeReadiness,
    LivenessWithoutStartup,
    NoReadinessProbe,
    NoDrainDelay,
    UnboundedWait,
    InitNotRepeatable,
    GraceOverLimit,
    SleepNeedsBinary,
    InitialDelay,
    ProbeTimeoutOverPeriod,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

#[derive(Debug, thiserror::Error)]
#[error("there is no rule {:?}; the nearest is {}", .0, self.nearest())]
pub struct UnknownRule(String);

impl UnknownRule {
    /// Sought only for the message, which admission never prints.
    fn nearest(&self) -> Rule {
        Rule::ALL.into_iter().min_by_key(|rule| strsim::levenshtein(rule.as_str(), &self.0)).unwrap_or(Rule::ALL[0])
    }
}

impl Rule {
    pub const ALL: [Self; 18] = [
        Self::PrestopExceedsGrace,
        Self::HookTcpSocket,
        Self::ProbePortUnknown,
        Self::ProbeInvalid,
        Self::WaitForOwnService,
        Self::JobNeverCompletes,
        Self::PoststartHttpRace,
        Self::HookVariableNotExpanded,
        Self::LivenessBeforeReadiness,
        Self::LivenessWithoutStartup,
        Self::NoReadinessProbe,
        Self::NoDrainDelay,
        Self::UnboundedWait,
        Self::InitNotRepeatable,
        Self::GraceOverLimit,
        Self::SleepNeedsBinary,
        Self::InitialDelay,
        Self::ProbeTimeoutOverPeriod,
    ];

    pub fn as_str(self) -> &'static str {
        self.entry().name
    }

    pub fn severity(self) -> Severity {
        self.entry().severity
    }

    /// When the rule fires, in one sentence.
    pub fn summary(self) -> &'static str {
        self.entry().summary
    }

    /// What goes wrong, and what the rule passes over. Markdown.
    pub fn why(self) -> &'static str {
        self.entry().why
    }

    /// Markdown.
    pub fn fix(self) -> &'static str {
        self.entry().fix
    }

    #[expect(clippy::too_many_lines, reason = "a table, which the compiler keeps complete")]
    fn entry(self) -> Entry {
        use Severity::{Error, Info, Warning};
        match self {
            Self::PrestopExceedsGrace => Entry {
                name: "prestop-exceeds-grace",
                severity: Error,
                summary: "A preStop hook is known to use up the whole grace period.",
                why: "The grace period starts before preStop. When it ends the kubelet abandons the hook, sends \
                      SIGTERM, and sends SIGKILL 2 seconds later. Known time is a native sleep, `sleep N` in a \
                      command, or the deadlines of a policy's steps. A hook that stops the app before it sleeps is \
                      passed over. So is a probe's own shorter grace period, which is there to cut the stop of a hung \
                      container short.",
                fix: "Raise `terminationGracePeriodSeconds` to the hook's time plus what the app needs after \
                      SIGTERM, or let a policy do so with `termination.shutdownSeconds`.",
            },
            Self::HookTcpSocket => Entry {
                name: "hook-tcp-socket",
                severity: Error,
                summary: "A hook uses tcpSocket.",
                why: "The API server accepts it, and the kubelet fails it every time. As postStart it kills the \
                      container.",
                fix: "Use `exec`, `httpGet` or `sleep`. To wait for a port, use a policy's `waitFor: {tcpSocket: …}` \
                      step.",
            },
            Self::ProbePortUnknown => Entry {
                name: "probe-port-unknown",
                severity: Error,
                summary: "A probe or hook names a port that its container does not declare.",
                why: "A port name resolves only within the same container. The kubelet discards such a probe's \
                      results, so readiness and startup never pass and liveness never fails. A numeric port need not \
                      be declared.",
                fix: "Use the port's number, or add the name to the container's `ports`.",
            },
            Self::ProbeInvalid => Entry {
                name: "probe-invalid",
                severity: Error,
                summary: "The API server refuses this probe or hook.",
                why: "It has no action or several, a number out of range, a `successThreshold` above 1 on liveness or \
                      startup, a grace period on readiness, a postStart sleep longer than the Pod's grace period, or \
                      stands on an init container that is not a sidecar.",
                fix: "Correct the field that the finding names.",
            },
            Self::WaitForOwnService => Entry {
                name: "wait-for-own-service",
                severity: Error,
                summary: "A Pod's start waits for a Service that only this workload backs.",
                why: "The Service has no endpoint until a Pod is ready, and no Pod is ready until the Service has an \
                      endpoint. Rollouts work while an old Pod lives; a start from zero never ends. The rule needs \
                      the Service among its input, and passes over one that publishes unready addresses.",
                fix: "Remove the wait, or wait on a Service with `publishNotReadyAddresses: true`.",
            },
            Self::JobNeverCompletes => Entry {
                name: "job-never-completes",
                severity: Error,
                summary: "A Job has an ordinary container that never exits beside its work.",
                why: "A Job's Pod completes only when all its ordinary containers have exited. The rule knows common \
                      proxies and endless commands, and passes over a Pod in which another container stops them.",
                fix: "Move the container to `initContainers` with `restartPolicy: Always`, or name it in a policy's \
                      `init.sidecars`.",
            },
            Self::PoststartHttpRace => Entry {
                name: "poststart-http-race",
                severity: Warning,
                summary: "A postStart hook calls its own container's server once, without waiting for it.",
                why: "postStart runs alongside the entrypoint and is tried once. If the server does not listen yet, \
                      the kubelet kills the container, often into CrashLoopBackOff.",
                fix: "Put a policy's `waitFor: {tcpSocket: …}` step before it, or make the call a policy's `httpGet` \
                      step, which waits for the port.",
            },
            Self::HookVariableNotExpanded => Entry {
                name: "hook-variable-not-expanded",
                severity: Warning,
                summary: "A hook refers to a variable that nothing expands.",
                why: "The kubelet expands `$(VAR)` in a container's command, but never in a hook. A shell reads it \
                      as a command to run. `$VAR` needs a shell.",
                fix: "Run the command with `sh -c` and write `$VAR`, or make it a policy's step, which expands \
                      `$(VAR)`.",
            },
            Self::LivenessBeforeReadiness => Entry {
                name: "liveness-before-readiness",
                severity: Warning,
                summary: "Liveness restarts the container before readiness has had its say.",
                why: "Where both make the same check and liveness gives up first, an overloaded Pod is restarted \
                      when it could have been taken out of its Service, and the others inherit its load. The rule \
                      also fires when liveness can give up within readiness's initial delay.",
                fix: "Give liveness a higher `failureThreshold` than readiness, or a check of its own.",
            },
            Self::LivenessWithoutStartup => Entry {
                name: "liveness-without-startup",
                severity: Warning,
                summary: "With no startup probe, liveness leaves less time to start than a default probe does.",
                why: "A container is sure of only `initialDelaySeconds + (failureThreshold - 1) × periodSeconds` to \
                      start, 20 seconds by default. On a busy node a slower start is killed, again and again.",
                fix: "Add a `startupProbe`, or set a policy's `probes.startupBudgetSeconds`.",
            },
            Self::NoReadinessProbe => Entry {
                name: "no-readiness-probe",
                severity: Warning,
                summary: "A Pod that serves traffic is ready as soon as its process starts.",
                why: "It gets requests before it listens, and a rollout goes on although the new Pods do not work. A \
                      Pod serves traffic if a Service selects it or, with none known, if it declares a port and is no \
                      DaemonSet or exporter. Metrics and health ports do not count. Batch Pods, and Pods with a \
                      startup probe, postStart hook or readiness gate, are passed over.",
                fix: "Add a `readinessProbe`, in the manifest or with a policy's `probes.readiness`.",
            },
            Self::NoDrainDelay => Entry {
                name: "no-drain-delay",
                severity: Warning,
                summary: "A Pod that serves traffic gets SIGTERM while it is still sent new connections.",
                why: "Proxies learn of a deletion at the same time as the kubelet, so each rollout drops requests. \
                      The rule also fires on a `drain` step with no sleep before it. It passes over batch Pods, bare \
                      Pods and StatefulSets behind no known Service, Pods behind only headless Services, and apps \
                      with a preStop hook or a shutdown delay of their own.",
                fix: "Add `lifecycle: {preStop: {sleep: {seconds: 5}}}`, in the manifest or with a policy.",
            },
            Self::UnboundedWait => Entry {
                name: "unbounded-wait",
                severity: Warning,
                summary: "An init container or postStart hook polls with no deadline.",
                why: "If what it waits for never comes, the Pod hangs and nothing says why. A hung postStart also \
                      blocks `kubectl logs` and the Pod's deletion.",
                fix: "Wrap the loop in `timeout`, or use a policy's `init.waitFor` or `postStart.timeoutSeconds`.",
            },
            Self::InitNotRepeatable => Entry {
                name: "init-not-repeatable",
                severity: Warning,
                summary: "An init container fails if it runs a second time.",
                why: "Init containers run again when the Pod's sandbox is recreated, as after a reboot, and volumes \
                      keep their content. The rule knows unguarded `mkdir`, `ln -s` and `git clone` into a volume, \
                      `createdb`, `CREATE TABLE`, `CREATE DATABASE` and `kubectl create`.",
                fix: "Make the command repeatable (`mkdir -p`, `ln -sf`, `IF NOT EXISTS`), or test before it.",
            },
            Self::GraceOverLimit => Entry {
                name: "grace-over-limit",
                severity: Warning,
                summary: "A Pod needs a longer grace period than its policy's maxGracePeriodSeconds.",
                why: "The limit caps what policies add, so the app may get less time after SIGTERM than it needs. A \
                      Pod's own longer value is never lowered, and slows down node drains.",
                fix: "Shorten the preStop steps, `shutdownSeconds` or the Pod's own value, or raise the limit.",
            },
            Self::SleepNeedsBinary => Entry {
                name: "sleep-needs-binary",
                severity: Info,
                summary: "A hook runs a program only to sleep.",
                why: "In an image with no shell or `sleep` the hook fails at once, and the delay is lost.",
                fix: "Use the native action: `sleep: {seconds: N}`.",
            },
            Self::InitialDelay => Entry {
                name: "initial-delay",
                severity: Info,
                summary: "A probe has a long initial delay: 10 seconds or more, or 30 for liveness.",
                why: "A fixed delay is too long for a fast start and too short for a slow one. Every rollout waits \
                      for it, Pod by Pod.",
                fix: "Replace it with a `startupProbe` that fires every second, or set a policy's \
                      `probes.startupBudgetSeconds`.",
            },
            Self::ProbeTimeoutOverPeriod => Entry {
                name: "probe-timeout-over-period",
                severity: Info,
                summary: "A probe's timeout is longer than its period.",
                why: "Attempts do not overlap, so a hang is noticed after `failureThreshold × timeoutSeconds`, later \
                      than the period suggests.",
                fix: "Keep `timeoutSeconds` at or below `periodSeconds`.",
            },
        }
    }
}

struct Entry {
    name: &'static str,
    severity: Severity,
    summary: &'static str,
    why: &'static str,
    fix: &'static str,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Rule {
    type Err = UnknownRule;

    fn from_str(name: &str) -> Result<Self, UnknownRule> {
        // An annotation can be long, and edit distance is quadratic.
        let unknown = || UnknownRule(name.chars().take(64).collect());
        Self::ALL.into_iter().find(|rule| rule.as_str() == name).ok_or_else(unknown)
    }
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
