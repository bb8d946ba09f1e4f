//! The rules' names, severities and texts. `docs/rules.md` is generated from them.

use std::{cmp::Reverse, fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// New rules go last, so that the others keep their order. Doc comments on variants would turn the CRD's plain enum into a oneOf.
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
    HookCannotRun,
    ShellIgnoresSigterm,
    PolicyNotApplied,
    PolicyMatchesNothing,
    MigrationDowntime,
    ReleaseDiffers,
    TcpWaitForDatabase,
    LivenessChecksDependency,
    DisruptionBudgetBlocksDrain,
    MigrationCannotRun,
    MigrationImageCanMove,
    ReleaseMissing,
    IdleWaitTakesMoreWork,
    LivenessWaitsForTask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

#[derive(Debug, thiserror::Error)]
#[error("there is no rule {:?}; the most similar name is {}", .0, self.nearest())]
pub struct UnknownRule(String);

impl UnknownRule {
    /// Computed only for the message, which admission never prints.
    fn nearest(&self) -> Rule {
        Rule::ALL.into_iter().min_by_key(|rule| strsim::levenshtein(rule.as_str(), &self.0)).unwrap_or(Rule::ALL[0])
    }
}

impl Rule {
    /// Most severe first.
    pub const ALL: [Self; 32] = [
        Self::PrestopExceedsGrace,
        Self::HookTcpSocket,
        Self::ProbePortUnknown,
        Self::ProbeInvalid,
        Self::WaitForOwnService,
        Self::JobNeverCompletes,
        Self::HookCannotRun,
        Self::MigrationCannotRun,
        Self::PoststartHttpRace,
        Self::HookVariableNotExpanded,
        Self::LivenessBeforeReadiness,
        Self::LivenessWithoutStartup,
        Self::NoReadinessProbe,
        Self::NoDrainDelay,
        Self::UnboundedWait,
        Self::InitNotRepeatable,
        Self::GraceOverLimit,
        Self::ShellIgnoresSigterm,
        Self::PolicyNotApplied,
        Self::PolicyMatchesNothing,
        Self::MigrationDowntime,
        Self::ReleaseDiffers,
        Self::LivenessChecksDependency,
        Self::DisruptionBudgetBlocksDrain,
        Self::MigrationImageCanMove,
        Self::ReleaseMissing,
        Self::IdleWaitTakesMoreWork,
        Self::LivenessWaitsForTask,
        Self::SleepNeedsBinary,
        Self::InitialDelay,
        Self::ProbeTimeoutOverPeriod,
        Self::TcpWaitForDatabase,
    ];

    pub fn as_str(self) -> &'static str {
        self.entry().name
    }

    pub fn severity(self) -> Severity {
        self.entry().severity
    }

    /// Sorts the most severe first.
    pub fn rank(self) -> impl Ord {
        (Reverse(self.severity()), self)
    }

    /// When the rule reports a finding, in one sentence.
    pub fn summary(self) -> &'static str {
        self.entry().summary
    }

    /// What goes wrong, and what the rule skips. Markdown.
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
                summary: "A preStop hook uses up the whole termination grace period.",
                why: "The grace period starts before the preStop hook runs. When the grace period ends, the kubelet \
                      stops waiting for the hook, sends SIGTERM, and sends SIGKILL 2 seconds later. The rule counts \
                      only the time that it can read from the Pod: a `sleep` action, `sleep N` in a command, and the \
                      timeouts of a policy's steps. It skips a hook that stops the app before sleeping. It also \
                      ignores a shorter grace period that is set on a probe, because that setting is meant to stop a \
                      hung container quickly.",
                fix: "Raise `terminationGracePeriodSeconds` to the duration of the hook plus the time that the app \
                      needs after SIGTERM. A policy does this for you if you set `termination.shutdownSeconds`.",
            },
            Self::HookTcpSocket => Entry {
                name: "hook-tcp-socket",
                severity: Error,
                summary: "A hook uses tcpSocket.",
                why: "The API server accepts a `tcpSocket` hook, but the hook always fails when the kubelet runs it. \
                      If it is a postStart hook, the kubelet then kills the container.",
                fix: "Use `exec`, `httpGet` or `sleep`. To wait for a port, use a policy's `waitFor: {tcpSocket: …}` \
                      step.",
            },
            Self::ProbePortUnknown => Entry {
                name: "probe-port-unknown",
                severity: Error,
                summary: "A probe or hook names a port that its container does not declare.",
                why: "A port name is looked up only in the same container. If the name is not found, the kubelet \
                      discards the probe's results, so readiness and startup probes never succeed and liveness probes \
                      never fail. A port that is given as a number does not have to be declared.",
                fix: "Use the port's number, or add the name to the container's `ports`.",
            },
            Self::ProbeInvalid => Entry {
                name: "probe-invalid",
                severity: Error,
                summary: "A probe or hook is invalid, so the API server rejects it.",
                why: "The API server rejects a probe or hook that has no action, more than one action, or a number out \
                      of range. It also rejects a `successThreshold` above 1 on a liveness or startup probe, \
                      `terminationGracePeriodSeconds` on a readiness probe, a postStart sleep that is longer than the \
                      Pod's grace period, and any probe or hook on an init container that is not a sidecar.",
                fix: "Fix the field that is named in the finding.",
            },
            Self::WaitForOwnService => Entry {
                name: "wait-for-own-service",
                severity: Error,
                summary: "A Pod waits at startup for a Service that selects only the Pods of the same workload.",
                why: "The Service has no endpoint until a Pod is ready, and no Pod is ready until the Service has an \
                      endpoint. A rolling update works while an old Pod is still running, but a start from zero \
                      replicas never finishes. A timeout only turns the hang into a crash loop. Offline, the rule needs the Service in its input. It skips a \
                      Service that sets `publishNotReadyAddresses`.",
                fix: "Remove the wait. A network wait can instead use a Service with `publishNotReadyAddresses: true`.",
            },
            Self::JobNeverCompletes => Entry {
                name: "job-never-completes",
                severity: Error,
                summary: "A Job has a regular container that keeps running after the Job's work is done.",
                why: "A Job's Pod completes only when all its regular containers have exited. The rule recognizes \
                      common proxies and commands that never exit. It skips a Pod in which another container stops \
                      them.",
                fix: "Move the container to `initContainers` with `restartPolicy: Always`, or list it in a policy's \
                      `init.sidecars`.",
            },
            Self::HookCannotRun => Entry {
                name: "hook-cannot-run",
                severity: Error,
                summary: "A hook's command has a shell syntax error, or its words are split wrongly.",
                why: "The kubelet runs the first item of `command` as a program, with the other items as its \
                      arguments and with no shell. So `[\"sleep 10\"]`, `[sh, -c, sleep, \"10\"]`, `[sh, \"sleep \
                      10\"]` and `[sleep, \"10\", \"&&\", stop]` all fail at once, as does a script with a syntax \
                      error or with quotes around it. A preStop hook then gives no delay, and a postStart hook gets the \
                      container killed. The rule also checks a policy's `exec` steps. It reports only the syntax errors \
                      that dash, bash and BusyBox all have, and it skips Windows Pods. The other rules count only the \
                      lines before the error. A policy still sizes the grace period as if the hook ran.",
                fix: "Make each word an item, as in `[sleep, \"10\"]`, or put the whole script in one item, as in `[sh, \
                      -c, \"sleep 10 && stop\"]`. Check a script with `sh -n`.",
            },
            Self::PoststartHttpRace => Entry {
                name: "poststart-http-race",
                severity: Warning,
                summary: "A postStart hook calls the server in its own container without waiting for the server to \
                          start.",
                why: "A postStart hook runs at the same time as the container's entrypoint, and is not retried. If the \
                      server is not listening yet, the hook fails and the kubelet kills the container. This often \
                      leads to CrashLoopBackOff.",
                fix: "Use a policy to add a `waitFor: {tcpSocket: …}` step before the hook. Or replace the hook with \
                      an `httpGet` step in a policy, which waits for the port to open.",
            },
            Self::HookVariableNotExpanded => Entry {
                name: "hook-variable-not-expanded",
                severity: Warning,
                summary: "A hook refers to an environment variable that is never expanded.",
                why: "The kubelet expands `$(VAR)` in a container's command, but never in a hook. A shell treats \
                      `$(VAR)` as a command to run. `$VAR` is expanded only if the hook runs in a shell.",
                fix: "Run the command with `sh -c` and write `$VAR`. Or move the command to a step in a policy, where \
                      `$(VAR)` is expanded.",
            },
            Self::LivenessBeforeReadiness => Entry {
                name: "liveness-before-readiness",
                severity: Warning,
                summary: "The liveness probe restarts the container before the readiness probe fails.",
                why: "If both probes make the same check and the liveness probe fails first, an overloaded Pod is \
                      restarted instead of only being removed from its Service's endpoints. The other Pods then get \
                      its load. The rule also reports a liveness probe that can restart the container before the \
                      readiness probe's initial delay is over.",
                fix: "Give the liveness probe a higher `failureThreshold` than the readiness probe, or a different \
                      check.",
            },
            Self::LivenessWithoutStartup => Entry {
                name: "liveness-without-startup",
                severity: Warning,
                summary: "There is no startup probe, and the liveness probe allows less time for startup than a \
                          default one does.",
                why: "A container is guaranteed only `initialDelaySeconds + (failureThreshold - 1) × periodSeconds` to \
                      start, which is 20 seconds by default. If it starts more slowly, for example on a busy node, the \
                      kubelet kills it again and again.",
                fix: "Add a `startupProbe`, or set a policy's `probes.startupBudgetSeconds`.",
            },
            Self::LivenessChecksDependency => Entry {
                name: "liveness-checks-dependency",
                severity: Warning,
                summary: "A liveness probe's `checks` include a server outside the Pod.",
                why: "When that server is down, the probe fails on every replica, and all are restarted again and \
                      again. The restarts cure nothing. The rule sees only a policy's `checks`. It cannot know whether \
                      an app's own health endpoint calls a dependency.",
                fix: "Move the check to the readiness probe, or to `probes.restarts.unlessDown`.",
            },
            Self::NoReadinessProbe => Entry {
                name: "no-readiness-probe",
                severity: Warning,
                summary: "A Pod that serves traffic has no readiness probe, so it is ready as soon as its process \
                          starts.",
                why: "The Pod gets requests before the app is listening, and a rollout continues even if the new Pods \
                      do not work. The rule follows each Service's `targetPort` to its container. Another container's probe \
                      counts only if it checks that container's port. If no Service is known, the rule assumes traffic \
                      for a Pod that declares a port and is not part of a DaemonSet \
                      or a metrics exporter. Metrics and health ports do not count. The rule skips batch Pods, Pods with a readiness gate, and \
                      containers with a startup probe or a postStart hook.",
                fix: "Add a `readinessProbe`, in the manifest or with a policy's `probes.readiness`. For a database, use \
                      a policy's `mysql`, `postgres` or `redis` check, not `tcpSocket`. If the Pods find each other through \
                      a Service, first set its `publishNotReadyAddresses`.",
            },
            Self::NoDrainDelay => Entry {
                name: "no-drain-delay",
                severity: Warning,
                summary: "A Pod that serves traffic gets SIGTERM while it still receives new connections.",
                why: "Proxies learn that a Pod is being deleted at the same time as the kubelet does, so every rollout \
                      drops requests. The container that the Service targets needs the delay: a hook in another container \
                      does not hold its SIGTERM back. The rule also reports a `drain` step with no sleep before it. It skips batch \
                      Pods, Pods that only headless Services select, and apps that have their own shutdown delay \
                      or a preStop hook that can run. It also skips bare Pods and StatefulSets, unless a known Service selects them.",
                fix: "Add `lifecycle: {preStop: {sleep: {seconds: 5}}}`, in the manifest or with a policy.",
            },
            Self::UnboundedWait => Entry {
                name: "unbounded-wait",
                severity: Warning,
                summary: "An init container or postStart hook waits in a loop with no timeout.",
                why: "If the dependency never becomes available, the Pod hangs and no error explains why. A postStart \
                      hook that hangs also blocks `kubectl logs` and the deletion of the Pod.",
                fix: "Wrap the loop in `timeout`, or use a policy's `init.waitFor` or `postStart.timeoutSeconds`.",
            },
            Self::InitNotRepeatable => Entry {
                name: "init-not-repeatable",
                severity: Warning,
                summary: "An init container fails if it runs a second time.",
                why: "Init containers run again when the Pod's sandbox is recreated, for example after a node reboot, \
                      but volumes keep their content. The rule recognizes these commands when no check comes before \
                      them: `mkdir`, `ln -s` and `git clone` into a volume, `createdb`, `CREATE TABLE`, `CREATE \
                      DATABASE` and `kubectl create`.",
                fix: "Make the command idempotent (`mkdir -p`, `ln -sf`, `IF NOT EXISTS`), or check first whether it \
                      needs to run.",
            },
            Self::GraceOverLimit => Entry {
                name: "grace-over-limit",
                severity: Warning,
                summary: "A Pod needs a longer grace period than its policy's maxGracePeriodSeconds.",
                why: "Policies never raise the grace period above this limit, so the app may get less time after \
                      SIGTERM than it needs. If the Pod itself sets a longer grace period, that value is never \
                      lowered, and it slows down node drains.",
                fix: "Shorten the preStop steps, lower `shutdownSeconds` or the Pod's own \
                      `terminationGracePeriodSeconds`, or raise `maxGracePeriodSeconds`.",
            },
            Self::ShellIgnoresSigterm => Entry {
                name: "shell-ignores-sigterm",
                severity: Warning,
                summary: "A container's command is a shell script that does not pass SIGTERM on to the app.",
                why: "A shell that is PID 1 ignores SIGTERM. The app keeps running for the whole grace period, and is \
                      then killed in the middle of its work. Every shell stays PID 1 around a loop, a pipeline or \
                      `wait`. bash and BusyBox usually replace themselves with a script's last program, but the `sh` of \
                      Debian and Ubuntu does not, even if that is the only command. The rule tells the shell from the \
                      image's name. If it cannot, it reports a script with several commands, but not a single command. \
                      It skips a script that uses `exec`, has a `trap` that can pass the signal on, or only idles. It \
                      also skips a container whose preStop hook may stop the app, as a `signal` step with a stop signal \
                      does, batch Pods, and Pods with `shareProcessNamespace` or `hostPID`. It cannot see an \
                      image's entrypoint or a script file.",
                fix: "Start the app with `exec`, as in `migrate && exec app`. If the shell must keep running, write \
                      `trap 'kill $pid' TERM; app & pid=$!; wait $pid; wait $pid`. If you cannot change \
                      the command, add the preStop step `signal: {name: SIGTERM}` with a policy. Its signal goes past \
                      the shell to the app.",
            },
            Self::PolicyNotApplied => Entry {
                name: "policy-not-applied",
                severity: Warning,
                summary: "A part of a policy was left out of the Pod.",
                why: "The webhook skips whatever cannot work in a Pod, so the Pod starts without it. If the skipped \
                      part is a migration or a wait, the app may start too early. A note about something that was \
                      applied as written, such as a sidecar with no readiness probe, is not a finding.",
                fix: "Fix the cause that the finding names, or narrow the policy's selector. To deny such Pods, set \
                      `rules: {deny: [policy-not-applied]}`.",
            },
            Self::PolicyMatchesNothing => Entry {
                name: "policy-matches-nothing",
                severity: Warning,
                summary: "A policy's selector, or a name in the policy, fits nothing.",
                why: "A misspelt name does nothing, or keeps Pods waiting. The rule checks the selector, container \
                      names and patterns, sidecars, `from`, the names in `order`, and awaited Services. A name has to \
                      fit only one of the selected workloads. So the finding is about the policy: `lint` and the \
                      policy's `FullyApplied` condition show it, but admission and reports, which see one workload, do \
                      not. In the policy's own `rules.deny`, it makes `lint` fail and denies no Pod. With files, the \
                      rule accepts the names of containers that a service mesh injects, and checks a Service only if \
                      the input has a Service in that namespace. In a cluster, `lint` checks cluster policies only \
                      with `-A`.",
                fix: "Correct the name. If it is meant for workloads that do not exist yet, add the rule to the \
                      policy's own `rules.ignore`.",
            },
            Self::MigrationDowntime => Entry {
                name: "migration-downtime",
                severity: Warning,
                summary: "A workload waits for a migration, but its update strategy stops an old Pod before it starts a \
                          new one.",
                why: "The old Pod is gone while the migration runs, and stays gone if the migration fails. The rule \
                      reports the `Recreate` strategy, a `maxSurge` of 0, a `maxUnavailable` that covers all replicas, \
                      and the rolling updates of StatefulSets, and of DaemonSets without `maxSurge`. Only `lint` \
                      reports it, because the webhook does not see the strategy.",
                fix: "Use a rolling update with `maxSurge: 1` and `maxUnavailable: 0`. A StatefulSet has no such \
                      setting: update it after the migration has succeeded, or accept one Pod less for that time.",
            },
            Self::ReleaseDiffers => Entry {
                name: "release-differs",
                severity: Warning,
                summary: "A workload has another release than the workload that runs its migration.",
                why: "Its new Pods wait until their release has been migrated. If the other workload never had that \
                      release and never gets it, they wait forever. With `release.label`, an image from the step's \
                      repository is a part of the release too. The rule skips what the migration waits for or connects \
                      to. Only `lint` reports it, because the webhook sees one workload at a time.",
                fix: "Give all workloads of the app the same image and the same value of the step's `release.label`. If \
                      the workload is not a part of the app, select by a label that it does not have.",
            },
            Self::ReleaseMissing => Entry {
                name: "release-missing",
                severity: Warning,
                summary: "A workload waits for another one's migration, but nothing shows which release it belongs to.",
                why: "Each new revision of it waits for the migration of the other workload's current revision. If it is \
                      applied more than 5 seconds before that workload, it starts on the old schema. Only `lint` reports \
                      it, because the webhook sees one workload at a time.",
                fix: "Set the step's `release.label`, and put that label on every Pod template. If the workload does not \
                      use the schema, select by a label that it does not have.",
            },
            Self::MigrationCannotRun => Entry {
                name: "migration-cannot-run",
                severity: Error,
                summary: "No Job can be made for a migration, or for a step after the rollout.",
                why: "The step's `from` names a container that the workload does not have, or the workload has a container \
                      with the step's name. New Pods then wait, with `MigrationBlocked`. Without `release`, `from` need \
                      only fit one of the workloads that the policy selects. Only `lint` reports it, because the webhook \
                      sees one workload at a time.",
                fix: "Correct `from`, or rename the step. If the step replaces an init container, remove that container.",
            },
            Self::MigrationImageCanMove => Entry {
                name: "migration-image-can-move",
                severity: Warning,
                summary: "The image of a migration has no digest, and is pulled for every Pod.",
                why: "Each rollout runs the migration. But if new code is pushed under the same tag, a scale-up or a \
                      restarted container pulls it with no rollout, and starts it on the old schema. Only `lint` reports \
                      it.",
                fix: "Add the image's digest. Or use a new tag for each release, with `imagePullPolicy: IfNotPresent`.",
            },
            Self::DisruptionBudgetBlocksDrain => Entry {
                name: "disruption-budget-blocks-drain",
                severity: Warning,
                summary: "A workload's PodDisruptionBudget allows no eviction, even when all its Pods are ready.",
                why: "`kubectl drain` waits forever. The cluster autoscaler and Karpenter read the budget first and keep \
                      the node, and AKS refuses to start an upgrade. They send no eviction, so `eviction: ReplaceFirst` \
                      cannot help. The usual cause is one replica with `minAvailable: 1`. The rule also reports a Pod \
                      that two budgets select, because the API server refuses to evict it. Only `lint` and `suggest` \
                      report it, because the webhook does not see budgets.",
                fix: "Write `maxUnavailable: 1` in the budget. To keep a single replica serving, also set a policy's \
                      `termination.eviction` to `ReplaceFirst`, or run two replicas.",
            },
            Self::TcpWaitForDatabase => Entry {
                name: "tcp-wait-for-database",
                severity: Info,
                summary: "A tcpSocket wait names the usual port of PostgreSQL, PgBouncer, MySQL or Redis.",
                why: "A database opens its port before it can answer, for example while it recovers or loads its data. \
                      A proxy accepts connections even when no server is behind it.",
                fix: "Use the `postgres`, `mysql` or `redis` check. None of them needs a password.",
            },
            Self::SleepNeedsBinary => Entry {
                name: "sleep-needs-binary",
                severity: Info,
                summary: "A hook runs a program only to sleep.",
                why: "If the image has no shell or no `sleep` program, the hook fails immediately and there is no \
                      delay.",
                fix: "Use the built-in sleep action of Kubernetes: `sleep: {seconds: N}`.",
            },
            Self::InitialDelay => Entry {
                name: "initial-delay",
                severity: Info,
                summary: "A probe has a long initial delay: 10 seconds or more, or 30 or more for a liveness probe with \
                          no startup probe.",
                why: "A fixed delay is too long for a fast start and too short for a slow one. Every rollout waits for \
                      this delay once for each Pod.",
                fix: "Replace the delay with a `startupProbe` that runs every second, or set a policy's \
                      `probes.startupBudgetSeconds`. Keep the delay of a liveness probe: some kubelets skip the startup \
                      probe after a restart. Also keep that of a readiness probe that can pass while the app is still \
                      loading, such as `tcpSocket` or `redis-cli ping`.",
            },
            Self::IdleWaitTakesMoreWork => Entry {
                name: "idle-wait-takes-more-work",
                severity: Warning,
                summary: "A waitUntilIdle step holds back SIGTERM from a worker that has not been told to stop taking tasks.",
                why: "Celery, RQ and Sidekiq take tasks until they get a signal. While the queue has work, such a worker \
                      never becomes idle, and the task that it has at the timeout is cut short. The rule skips a hook \
                      that sends a signal or a request, or runs a command, before it waits.",
                fix: "Celery and RQ finish their task after SIGTERM: remove the step, and set \
                      `termination.shutdownSeconds`. For Sidekiq, put `signal: {name: SIGTSTP}` before the step.",
            },
            Self::LivenessWaitsForTask => Entry {
                name: "liveness-waits-for-task",
                severity: Warning,
                summary: "A container with `busy` has a liveness probe, and a grace period of more than two minutes.",
                why: "A restart by the liveness probe runs preStop and uses the Pod's grace period, as a deletion does. A \
                      worker that hangs in a task stays busy, so its restart waits for all of that time.",
                fix: "Set `terminationGracePeriodSeconds` on the liveness probe. The time of `waitUntilIdle` is not added \
                      to that value.",
            },
            Self::ProbeTimeoutOverPeriod => Entry {
                name: "probe-timeout-over-period",
                severity: Info,
                summary: "A probe's timeout is longer than its period.",
                why: "A probe does not run again until its previous attempt has ended. A hung container is therefore \
                      detected after `failureThreshold × timeoutSeconds`, which is later than `periodSeconds` \
                      suggests.",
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
