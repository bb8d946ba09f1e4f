# Generated from engine/src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: lifecyclereports.managed-lifecycle.dev
spec:
  group: managed-lifecycle.dev
  names:
    categories:
    - lifecycle
    kind: LifecycleReport
    plural: lifecyclereports
    shortNames:
    - lcr
    singular: lifecyclereport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.pods.matched
      name: Pods
      type: integer
    - jsonPath: .status.pods.stale
      name: Stale
      type: integer
    - jsonPath: .status.start.ready.p95Seconds
      name: Start-p95
      type: integer
    - jsonPath: .status.stop.stopped.p95Seconds
      name: Stop-p95
      type: integer
    - jsonPath: .status.counts.deadlineKills
      name: Killed
      type: integer
    - jsonPath: .status.counts.hookFailures
      name: Hook-fails
      type: integer
    - jsonPath: .status.counts.probeRestarts
      name: Probe-restarts
      type: integer
    - jsonPath: .status.inspected.findings
      name: Findings
      type: integer
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.awaitedMigration.state
      name: Migration
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.pods.busy
      name: Busy
      priority: 1
      type: integer
    - jsonPath: .status.containers[?(@.role=="App")].recommendation.startupBudgetSeconds
      name: Startup-budget
      priority: 1
      type: integer
    - jsonPath: .status.recommendation.shutdownSeconds
      name: Shutdown-budget
      priority: 1
      type: integer
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: How the Pods of one workload start and stop. The operator writes it.
        properties:
          spec:
            description: The workload that the report is about.
            properties:
              kind:
                description: The workload's kind.
                type: string
              name:
                description: The workload's name.
                type: string
            required:
            - kind
            - name
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: What the operator has observed, learned and done for the workload.
            properties:
              audit:
                description: What each Audit policy would do to the newest Pod if it were enforced.
                items:
                  properties:
                    changes:
                      description: Each field that it would add, change or remove.
                      items:
                        type: string
                      type: array
                    denial:
                      description: Why it would deny the Pod.
                      type: string
                    policy:
                      description: "The policy: NAMESPACE/NAME, or NAME for a cluster policy."
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              awaitedMigration:
                description: >-
                  The migration that gated Pods of the workload wait for, or else a step of its
                  current revision that has not succeeded. If there are several, this is the one in
                  the worst state.
                properties:
                  deployment:
                    description: >-
                      The name of the workload that the Job is made from. Its report has the details,
                      in status.gates.
                    type: string
                  job:
                    description: The Job that runs the step. Empty if none can be made.
                    type: string
                  kind:
                    description: That workload's kind.
                    type: string
                  pods:
                    description: How many of the workload's Pods wait for it.
                    minimum: 0.0
                    type: integer
                  state:
                    description: Migrating, MigrationBlocked or MigrationFailed.
                    enum:
                    - Migrating
                    - MigrationBlocked
                    - MigrationFailed
                    type: string
                  step:
                    description: The step's name.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              budgetRestart:
                description: The latest restart for probes.learn.restartWhenKilled.
                properties:
                  budgetSeconds:
                    description: The learned startup budget that the restart gives to that container.
                    minimum: 0.0
                    type: integer
                  container:
                    description: The container that was killed before it had started.
                    type: string
                  count:
                    description: >-
                      How many restarts have been made in a row. The count begins again after 24
                      hours without one.
                    minimum: 0.0
                    type: integer
                  restartedAt:
                    description: The time in the Pod template's restartedAt annotation.
                    format: date-time
                    type: string
                  state:
                    description: >-
                      Requested, Postponed (it cannot be made now), Restarted, or Cancelled (it was
                      no longer needed).
                    enum:
                    - Requested
                    - Postponed
                    - Cancelled
                    - Restarted
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              conditions:
                description: "Migrated says whether the migrations of the workload's current revision have succeeded. RolledOut says whether the workload and its followers have rolled out, and the steps after that have succeeded. Check workloadGeneration first: until it is the workload's, they are about an earlier release."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              containers:
                description: How long each container takes to start, and the startup budget that it needs.
                items:
                  properties:
                    cutShort:
                      description: The largest startup budget that was too short.
                      properties:
                        budgetSeconds:
                          description: The time that the container was given.
                          minimum: 0.0
                          type: integer
                        completedSince:
                          description: >-
                            How many containers have finished in time since then. At 50, this entry is
                            removed.
                          minimum: 0.0
                          type: integer
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: The container's name.
                      type: string
                    recommendation:
                      description: The recommended value for probes.startupBudgetSeconds.
                      properties:
                        reason:
                          description: How the value was calculated.
                          type: string
                        samples:
                          description: The number of completed starts that it is based on.
                          minimum: 0.0
                          type: integer
                        startupBudgetSeconds:
                          description: >-
                            The time to allow for a start. With learn.mode Apply, new Pods get at least
                            this.
                          minimum: 0.0
                          type: integer
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    role:
                      description: Init, Sidecar or App.
                      enum:
                      - Init
                      - Sidecar
                      - App
                      type: string
                    start:
                      description: >-
                        The time from the container's start until its startup probe passed, or its
                        readiness probe if it has no startup probe. For an init container, the time until it
                        completed.
                      properties:
                        count:
                          description: The total number of samples.
                          minimum: 0.0
                          type: integer
                        maxSeconds:
                          description: The maximum of the recent samples.
                          minimum: 0.0
                          type: integer
                        p50Seconds:
                          description: The median of the recent samples.
                          minimum: 0.0
                          type: integer
                        p95Seconds:
                          description: The 95th percentile of the recent samples.
                          minimum: 0.0
                          type: integer
                        recent:
                          description: The latest 50 samples in seconds, oldest first.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              countedThrough:
                description: >-
                  The time of the latest event that was counted. A new leader does not count
                  anything earlier.
                format: date-time
                type: string
              counts:
                description: Counts of failures and boosts since the report was created.
                properties:
                  crashLoops:
                    description: Containers that went into CrashLoopBackOff, each counted once.
                    minimum: 0.0
                    type: integer
                  deadlineKills:
                    description: Containers that got SIGKILL at the end of the grace period.
                    minimum: 0.0
                    type: integer
                  hookFailures:
                    description: Failed hooks, hook steps and init steps.
                    minimum: 0.0
                    type: integer
                  lostPods:
                    description: Pods whose node stopped reporting.
                    minimum: 0.0
                    type: integer
                  outOfMemory:
                    description: Restarts after OOMKilled.
                    minimum: 0.0
                    type: integer
                  probeRestarts:
                    description: Restarts caused by a failed startup or liveness probe.
                    minimum: 0.0
                    type: integer
                  refusedBoosts:
                    description: >-
                      Container starts whose boost was refused, for example by a quota. Absent if
                      there were none.
                    minimum: 0.0
                    type: integer
                  replaceTimeouts:
                    description: >-
                      Evicted Pods whose replacement was not Ready within replaceTimeoutSeconds.
                      Absent if there were none.
                    minimum: 0.0
                    type: integer
                  replacedFirst:
                    description: Evicted Pods whose replacement was Ready first. Absent if there were none.
                    minimum: 0.0
                    type: integer
                  restarts:
                    description: Container restarts for any reason.
                    minimum: 0.0
                    type: integer
                  startupBoosts:
                    description: Container starts that got a startup CPU boost. Absent if there were none.
                    minimum: 0.0
                    type: integer
                  tasksCutShort:
                    description: >-
                      Containers that were still busy when their time to stop ran out. Absent if
                      there were none.
                    minimum: 0.0
                    type: integer
                  withheldRestarts:
                    description: >-
                      Liveness restarts that probes.restarts is known to have withheld. Absent if
                      there were none.
                    minimum: 0.0
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              findings:
                description: >-
                  The lint rules that the newest Pod breaks after the current policies are
                  applied to it.
                items:
                  properties:
                    container:
                      description: The container's name. Absent if this is about the whole Pod.
                      type: string
                    message:
                      description: What is wrong, and the fix.
                      type: string
                    policies:
                      description: >-
                        For policy-not-applied, the policies that the part belongs to. If this is
                        absent, it may belong to any of the workload's policies.
                      items:
                        type: string
                      type: array
                    rule:
                      description: The rule's name.
                      type: string
                    severity:
                      description: error, warning or info.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              followers:
                description: The workloads whose rollouts belong to this one's release, as KIND/NAME.
                items:
                  type: string
                type: array
              follows:
                description: The workload whose migrations this one waits for, as KIND/NAME.
                type: string
              formatVersion:
                description: The version of the report's format. Absent before version 3.
                minimum: 0.0
                type: integer
              gates:
                description: The record of migrations, and of the Jobs that Pods wait for.
                properties:
                  afterSteps:
                    description: >-
                      When each step of rollout.after first applied as it is now. It does not run for
                      a revision from before that.
                    items:
                      properties:
                        hash:
                          description: A hash of what the step runs.
                          type: string
                        since:
                          description: When the operator first saw it.
                          format: date-time
                          type: string
                        step:
                          description: POLICY:STEP.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  completedJobs:
                    description: >-
                      The Jobs that Pods wait for and that have completed. A wait for one still
                      succeeds after the Job is deleted.
                    items:
                      type: string
                    type: array
                  migrations:
                    description: >-
                      The runs of OncePerRevision steps and of steps after a rollout, oldest first.
                      One that has succeeded is not repeated.
                    items:
                      properties:
                        afterRollout:
                          description: True for a step of rollout.after.
                          type: boolean
                        contents:
                          description: >-
                            Hashes of the signs that an image, ConfigMap or Secret has changed under the
                            same name, or "none". With other signs, the revision runs again. Absent in a record
                            from a version that did not look at them.
                          items:
                            type: string
                          type: array
                        image:
                          description: The image that ran it.
                          type: string
                        job:
                          description: >-
                            The Job that runs it. Empty if the revision was serving before an upgrade of
                            the operator, and needed none.
                          type: string
                        message:
                          description: Why it is blocked or failed, and what to do.
                          type: string
                        policy:
                          description: "The policy: NAMESPACE/NAME, or NAME for a cluster policy."
                          type: string
                        replicaSetCreated:
                          description: >-
                            When the ReplicaSet or ControllerRevision that it ran for was created. An older
                            one does not migrate after it.
                          format: date-time
                          type: string
                        reruns:
                          description: How often `kubectl lifecycle rerun` has run it again.
                          minimum: 0.0
                          type: integer
                        revision:
                          description: A hash of the step's image, command, args and environment.
                          type: string
                        since:
                          description: When it entered this state.
                          format: date-time
                          type: string
                        startedEarly:
                          description: >-
                            How many Pods had started before it had succeeded, because they were created
                            before the step applied.
                          minimum: 0.0
                          type: integer
                        state:
                          description: >-
                            Blocked (its Job or the Job's Pod can't be created or started), Running,
                            Succeeded or Failed.
                          type: string
                        step:
                          description: The step's name.
                          type: string
                        volumes:
                          description: >-
                            Hashes of the volumes that the step had mounted, or "none". With other volumes,
                            the revision runs again. Absent in a record from a version that did not look at
                            volumes.
                          items:
                            type: string
                          type: array
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  releases:
                    description: >-
                      For each step with a release that this workload migrates, the releases whose
                      Pods no longer wait.
                    items:
                      properties:
                        label:
                          description: The label that names the releases. Absent if their images do.
                          type: string
                        migrated:
                          description: Oldest first. The first were being served when `release` was added to the step.
                          items:
                            type: string
                          type: array
                        policy:
                          description: "The policy: NAMESPACE/NAME, or NAME for a cluster policy."
                          type: string
                        step:
                          description: The step's name.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              incidents:
                description: The latest incident of each kind, oldest first.
                items:
                  properties:
                    container:
                      description: The container's name. Absent if this is about the whole Pod.
                      type: string
                    message:
                      description: What happened, and what to do.
                      type: string
                    reason:
                      description: The kind of incident, which is also the reason of its Event.
                      type: string
                    time:
                      description: When it happened.
                      format: date-time
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              inspected:
                description: The Pod that findings, audit and skipped are about.
                properties:
                  findings:
                    description: How many findings there are. At most 20 are listed.
                    minimum: 0.0
                    type: integer
                  pod:
                    description: The Pod that was read.
                    type: string
                  revision:
                    description: "The inspection key: a hash of the workload's Pod template and its policies. When it changes, a Pod is read again."
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              message:
                description: A description of that state, and what to do about it.
                type: string
              pods:
                description: The matched Pods that have not finished and are not being deleted.
                properties:
                  busy:
                    description: >-
                      The Pods that are in the middle of a task, including those that are being
                      deleted. It can be a minute old. Absent if there are none.
                    minimum: 0.0
                    type: integer
                  busyUnknown:
                    description: >-
                      The Pods that do not tell the operator whether they are busy, and so count as
                      idle. Absent if there are none.
                    minimum: 0.0
                    type: integer
                  crashLooping:
                    description: >-
                      The Pods with a container that keeps restarting, or that went into
                      CrashLoopBackOff and has not been ready since.
                    minimum: 0.0
                    type: integer
                  gated:
                    description: The Pods that wait at a scheduling gate.
                    minimum: 0.0
                    type: integer
                  lost:
                    description: The Pods on a node that has stopped reporting.
                    minimum: 0.0
                    type: integer
                  matched:
                    description: The number of these Pods.
                    minimum: 0.0
                    type: integer
                  ready:
                    description: The Pods that are Ready.
                    minimum: 0.0
                    type: integer
                  replacing:
                    description: The Pods whose eviction waits for a replacement. Absent if there are none.
                    minimum: 0.0
                    type: integer
                  stale:
                    description: The Pods that were created before a policy was applied or changed.
                    minimum: 0.0
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              policies:
                description: "The policies that match the workload's Pods: NAMESPACE/NAME, or NAME for a cluster policy."
                items:
                  type: string
                type: array
              reason:
                description: >-
                  What is wrong with the Pods that keep restarting, or that have not been ready
                  for 30 seconds. Absent if there are none.
                enum:
                - Restarting
                - PostStartHook
                - ImagePull
                - ContainerConfig
                - Unscheduled
                - Dependency
                - InitContainer
                - ContainerCreating
                - StartupProbe
                - ReadinessProbe
                type: string
              recommendation:
                description: The recommended value for termination.shutdownSeconds.
                properties:
                  reason:
                    description: How the value was calculated.
                    type: string
                  samples:
                    description: The number of completed stops that it is based on.
                    minimum: 0.0
                    type: integer
                  shutdownSeconds:
                    description: The time to allow after SIGTERM.
                    minimum: 0.0
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
              revision:
                description: "The stamp hash: a hash of the policies, with their contents, that a new Pod gets."
                type: string
              rollout:
                description: The latest automatic restart.
                properties:
                  restartedAt:
                    description: The time in the Pod template's restartedAt annotation.
                    format: date-time
                    type: string
                  revision:
                    description: The stamp hash (status.revision) that the restart was requested for.
                    type: string
                  stamp:
                    description: >-
                      The stamp that the Pods should have after the restart. A Deployment is
                      restarted only once for each stamp.
                    type: string
                  state:
                    description: >-
                      Requested, Paused (the Deployment is paused), InProgress, Complete, Failed, or
                      Skipped (a restart would not help, or another rollout replaced it).
                    enum:
                    - Requested
                    - Paused
                    - InProgress
                    - Complete
                    - Failed
                    - Skipped
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              skipped:
                description: >-
                  The parts of the policies that were not applied to the newest Pod, each with
                  the reason.
                items:
                  type: string
                type: array
              start:
                description: The time from a Pod's creation to each stage of its startup.
                properties:
                  gated:
                    description: Until its scheduling gates were removed, for a Pod that had any.
                    properties:
                      count:
                        description: The total number of samples.
                        minimum: 0.0
                        type: integer
                      maxSeconds:
                        description: The maximum of the recent samples.
                        minimum: 0.0
                        type: integer
                      p50Seconds:
                        description: The median of the recent samples.
                        minimum: 0.0
                        type: integer
                      p95Seconds:
                        description: The 95th percentile of the recent samples.
                        minimum: 0.0
                        type: integer
                      recent:
                        description: The latest 50 samples in seconds, oldest first.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  initialized:
                    description: Until its init containers had completed and its sidecars had started.
                    properties:
                      count:
                        description: The total number of samples.
                        minimum: 0.0
                        type: integer
                      maxSeconds:
                        description: The maximum of the recent samples.
                        minimum: 0.0
                        type: integer
                      p50Seconds:
                        description: The median of the recent samples.
                        minimum: 0.0
                        type: integer
                      p95Seconds:
                        description: The 95th percentile of the recent samples.
                        minimum: 0.0
                        type: integer
                      recent:
                        description: The latest 50 samples in seconds, oldest first.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  ready:
                    description: Until it was first Ready.
                    properties:
                      count:
                        description: The total number of samples.
                        minimum: 0.0
                        type: integer
                      maxSeconds:
                        description: The maximum of the recent samples.
                        minimum: 0.0
                        type: integer
                      p50Seconds:
                        description: The median of the recent samples.
                        minimum: 0.0
                        type: integer
                      p95Seconds:
                        description: The 95th percentile of the recent samples.
                        minimum: 0.0
                        type: integer
                      recent:
                        description: The latest 50 samples in seconds, oldest first.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  scheduled:
                    description: Until it was assigned to a node.
                    properties:
                      count:
                        description: The total number of samples.
                        minimum: 0.0
                        type: integer
                      maxSeconds:
                        description: The maximum of the recent samples.
                        minimum: 0.0
                        type: integer
                      p50Seconds:
                        description: The median of the recent samples.
                        minimum: 0.0
                        type: integer
                      p95Seconds:
                        description: The 95th percentile of the recent samples.
                        minimum: 0.0
                        type: integer
                      recent:
                        description: The latest 50 samples in seconds, oldest first.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  started:
                    description: >-
                      Until every regular container was running and had passed its postStart hook and
                      startup probe.
                    properties:
                      count:
                        description: The total number of samples.
                        minimum: 0.0
                        type: integer
                      maxSeconds:
                        description: The maximum of the recent samples.
                        minimum: 0.0
                        type: integer
                      p50Seconds:
                        description: The median of the recent samples.
                        minimum: 0.0
                        type: integer
                      p95Seconds:
                        description: The 95th percentile of the recent samples.
                        minimum: 0.0
                        type: integer
                      recent:
                        description: The latest 50 samples in seconds, oldest first.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              state:
                description: >-
                  The current state of the workload's Pods. If several states apply, this is the
                  most serious one.
                enum:
                - RolloutFailed
                - NodeLost
                - CrashLooping
                - Gated
                - Stale
                - NotReady
                - Ready
                - Idle
                type: string
              steps:
                description: The steps of that revision that run as Jobs, in their order.
                items:
                  properties:
                    afterRollout:
                      description: True for a step of rollout.after.
                      type: boolean
                    job:
                      description: The Job that runs it, if there has been one.
                      type: string
                    name:
                      description: The step's name.
                      type: string
                    state:
                      description: Blocked, Running, Succeeded or Failed. Absent if it has not begun.
                      enum:
                      - Blocked
                      - Running
                      - Succeeded
                      - Failed
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              stop:
                description: How long deleted Pods took to stop.
                properties:
                  cutShort:
                    description: >-
                      The longest time after SIGTERM that was too short, so that a container was
                      killed.
                    properties:
                      budgetSeconds:
                        description: The time that the container was given.
                        minimum: 0.0
                        type: integer
                      completedSince:
                        description: >-
                          How many containers have finished in time since then. At 50, this entry is
                          removed.
                        minimum: 0.0
                        type: integer
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  shutdown:
                    description: >-
                      From SIGTERM, which follows the preStop hook, to the exit of the last regular
                      container, for Pods in which no container was killed.
                    properties:
                      count:
                        description: The total number of samples.
                        minimum: 0.0
                        type: integer
                      maxSeconds:
                        description: The maximum of the recent samples.
                        minimum: 0.0
                        type: integer
                      p50Seconds:
                        description: The median of the recent samples.
                        minimum: 0.0
                        type: integer
                      p95Seconds:
                        description: The 95th percentile of the recent samples.
                        minimum: 0.0
                        type: integer
                      recent:
                        description: The latest 50 samples in seconds, oldest first.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  stopped:
                    description: From the deletion to the exit of the last container.
                    properties:
                      count:
                        description: The total number of samples.
                        minimum: 0.0
                        type: integer
                      maxSeconds:
                        description: The maximum of the recent samples.
                        minimum: 0.0
                        type: integer
                      p50Seconds:
                        description: The median of the recent samples.
                        minimum: 0.0
                        type: integer
                      p95Seconds:
                        description: The 95th percentile of the recent samples.
                        minimum: 0.0
                        type: integer
                      recent:
                        description: The latest 50 samples in seconds, oldest first.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  unexplainedKill:
                    description: >-
                      The latest kill of a Pod whose template has not been seen to exit on SIGTERM.
                      More time may not help such a Pod, so no time is recommended from this.
                    properties:
                      budgetSeconds:
                        description: The time that the container was given after SIGTERM.
                        minimum: 0.0
                        type: integer
                      template:
                        description: A hash of the Pod's template and policies.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              templateHash:
                description: "The revision that the conditions are about: its pod-template-hash, rollouts-pod-template-hash or controller-revision-hash."
                type: string
              workloadGeneration:
                description: >-
                  The workload's metadata.generation that the conditions are about. Absent for a
                  custom kind of workload.
                format: int64
                type: integer
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        title: LifecycleReport
        type: object
    served: true
    storage: true
    subresources:
      status: {}
