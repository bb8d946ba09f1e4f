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
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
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
          status:
            description: What was seen, learned and done.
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
                      description: Why it would refuse the Pod.
                      type: string
                    policy:
                      description: "The policy: NAMESPACE/NAME, or NAME for a cluster policy."
                      type: string
                  required:
                  - changes
                  - policy
                  type: object
                type: array
              containers:
                description: How long each container takes to come up, and the startup budget that it needs.
                items:
                  properties:
                    cutShort:
                      description: The greatest startup budget that was not enough.
                      properties:
                        budgetSeconds:
                          description: The time that the container had.
                          minimum: 0.0
                          type: integer
                        completedSince:
                          description: How many have ended in time since. At 50 this entry lapses.
                          minimum: 0.0
                          type: integer
                      required:
                      - budgetSeconds
                      - completedSince
                      type: object
                    name:
                      description: The container's name.
                      type: string
                    recommendation:
                      description: The value for probes.startupBudgetSeconds.
                      properties:
                        reason:
                          description: How it was reached.
                          type: string
                        samples:
                          description: How many completed starts it rests on.
                          minimum: 0.0
                          type: integer
                        startupBudgetSeconds:
                          description: >-
                            The time to allow for a start. With learn.mode Apply, new Pods get at least
                            this.
                          minimum: 0.0
                          type: integer
                      required:
                      - reason
                      - samples
                      - startupBudgetSeconds
                      type: object
                    role:
                      default: App
                      description: Init, Sidecar or App.
                      enum:
                      - Init
                      - Sidecar
                      - App
                      type: string
                    start:
                      description: >-
                        From its start until it passed its startup probe, or without one its readiness
                        probe. For an init container, until it completed.
                      properties:
                        count:
                          description: How many samples there have been.
                          minimum: 0.0
                          type: integer
                        maxSeconds:
                          description: The greatest of them.
                          minimum: 0.0
                          type: integer
                        p50Seconds:
                          description: The median of the recent samples.
                          minimum: 0.0
                          type: integer
                        p95Seconds:
                          description: Their 95th percentile.
                          minimum: 0.0
                          type: integer
                        recent:
                          description: The latest 50 samples in seconds, oldest first.
                          type: string
                      required:
                      - count
                      - maxSeconds
                      - p50Seconds
                      - p95Seconds
                      - recent
                      type: object
                  required:
                  - name
                  type: object
                type: array
              countedThrough:
                description: >-
                  The time of the latest thing counted. A new leader counts nothing from before
                  it.
                format: date-time
                type: string
              counts:
                description: What has gone wrong since the report was created.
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
                    description: Restarts for want of memory.
                    minimum: 0.0
                    type: integer
                  probeRestarts:
                    description: Restarts by a startup or liveness probe.
                    minimum: 0.0
                    type: integer
                  restarts:
                    description: Container restarts of any cause.
                    minimum: 0.0
                    type: integer
                required:
                - crashLoops
                - deadlineKills
                - hookFailures
                - lostPods
                - outOfMemory
                - probeRestarts
                - restarts
                type: object
              findings:
                description: The lint rules that the newest Pod breaks, as today's policies would leave it.
                items:
                  properties:
                    container:
                      description: The container, unless it is about the whole Pod.
                      type: string
                    message:
                      description: What is wrong, and the fix.
                      type: string
                    rule:
                      description: The rule's name.
                      type: string
                    severity:
                      description: error, warning or info.
                      type: string
                  required:
                  - message
                  - rule
                  - severity
                  type: object
                type: array
              gates:
                description: Migrations and awaited Jobs.
                properties:
                  completedJobs:
                    default: []
                    description: >-
                      Awaited Jobs that were seen Complete. They still count once they have been
                      cleaned up.
                    items:
                      type: string
                    type: array
                  migrations:
                    default: []
                    description: >-
                      The runs of OncePerRevision steps, oldest first. A revision that has succeeded
                      does not run again.
                    items:
                      properties:
                        image:
                          description: The image that ran it.
                          type: string
                        job:
                          description: The Job that runs it.
                          type: string
                        message:
                          description: Why it is blocked or failed, and what to do.
                          type: string
                        policy:
                          description: "The policy: NAMESPACE/NAME, or NAME for a cluster policy."
                          type: string
                        revision:
                          description: A hash of the step's image, command, args and environment.
                          type: string
                        since:
                          description: When it came into this state.
                          format: date-time
                          type: string
                        state:
                          description: >-
                            Blocked (its Job or the Job's Pod can't be created), Running, Succeeded or
                            Failed.
                          enum:
                          - Blocked
                          - Running
                          - Succeeded
                          - Failed
                          type: string
                        step:
                          description: The step's name.
                          type: string
                      required:
                      - image
                      - job
                      - policy
                      - revision
                      - since
                      - state
                      - step
                      type: object
                    type: array
                type: object
              incidents:
                description: The latest incident of each kind, oldest first.
                items:
                  properties:
                    container:
                      description: The container, unless it is about the whole Pod.
                      type: string
                    message:
                      description: What happened, and what to do.
                      type: string
                    reason:
                      description: Its kind, which is also the reason of its Event.
                      type: string
                    time:
                      description: When it happened.
                      format: date-time
                      type: string
                  required:
                  - message
                  - reason
                  - time
                  type: object
                type: array
              inspected:
                description: Where findings, audit and skipped come from.
                properties:
                  findings:
                    description: How many findings there are. At most 20 are listed.
                    minimum: 0.0
                    type: integer
                  pod:
                    description: The Pod that was read.
                    type: string
                  revision:
                    description: >-
                      A hash of the workload's revision and its policies. When it changes, a Pod is
                      read again.
                    type: string
                required:
                - findings
                - pod
                - revision
                type: object
              message:
                description: That state in words, with what to do.
                type: string
              pods:
                description: The matched Pods that have not finished and are not being deleted.
                properties:
                  crashLooping:
                    description: >-
                      Those with a container that went into CrashLoopBackOff and has not been ready
                      since.
                    minimum: 0.0
                    type: integer
                  gated:
                    description: Those held at a scheduling gate.
                    minimum: 0.0
                    type: integer
                  lost:
                    description: Those on a node that has stopped reporting.
                    minimum: 0.0
                    type: integer
                  matched:
                    description: All of them.
                    minimum: 0.0
                    type: integer
                  ready:
                    description: Those that are Ready.
                    minimum: 0.0
                    type: integer
                  stale:
                    description: Those made before a policy was applied or changed.
                    minimum: 0.0
                    type: integer
                required:
                - crashLooping
                - gated
                - lost
                - matched
                - ready
                - stale
                type: object
              policies:
                description: "The policies that match the workload's Pods: NAMESPACE/NAME, or NAME for a cluster policy."
                items:
                  type: string
                type: array
              recommendation:
                description: The value for termination.shutdownSeconds.
                properties:
                  reason:
                    description: How it was reached.
                    type: string
                  samples:
                    description: How many completed stops it rests on.
                    minimum: 0.0
                    type: integer
                  shutdownSeconds:
                    description: The time to allow after SIGTERM.
                    minimum: 0.0
                    type: integer
                required:
                - reason
                - samples
                - shutdownSeconds
                type: object
              revision:
                description: A hash of the stamp that a new Pod gets.
                type: string
              rollout:
                description: The latest automatic restart.
                properties:
                  restartedAt:
                    description: The time in the Pod template's restartedAt annotation.
                    format: date-time
                    type: string
                  revision:
                    description: The status.revision that called for it.
                    type: string
                  stamp:
                    default: ""
                    description: >-
                      The stamp that the last restart was to give the Pods. A Deployment is restarted
                      once for each.
                    type: string
                  state:
                    description: >-
                      Requested, Paused (the Deployment is), InProgress, Complete, Failed, or Skipped
                      (a restart would not help, or was overtaken).
                    enum:
                    - Requested
                    - Paused
                    - InProgress
                    - Complete
                    - Failed
                    - Skipped
                    type: string
                required:
                - restartedAt
                - revision
                - state
                type: object
              skipped:
                description: What policies asked for and the newest Pod did not get, with the reason.
                items:
                  type: string
                type: array
              start:
                description: The time from a Pod's creation to each point of its start.
                properties:
                  gated:
                    description: Until its scheduling gates were lifted, for a Pod that had any.
                    properties:
                      count:
                        description: How many samples there have been.
                        minimum: 0.0
                        type: integer
                      maxSeconds:
                        description: The greatest of them.
                        minimum: 0.0
                        type: integer
                      p50Seconds:
                        description: The median of the recent samples.
                        minimum: 0.0
                        type: integer
                      p95Seconds:
                        description: Their 95th percentile.
                        minimum: 0.0
                        type: integer
                      recent:
                        description: The latest 50 samples in seconds, oldest first.
                        type: string
                    required:
                    - count
                    - maxSeconds
                    - p50Seconds
                    - p95Seconds
                    - recent
                    type: object
                  initialized:
                    description: Until its init containers had completed and its sidecars had started.
                    properties:
                      count:
                        description: How many samples there have been.
                        minimum: 0.0
                        type: integer
                      maxSeconds:
                        description: The greatest of them.
                        minimum: 0.0
                        type: integer
                      p50Seconds:
                        description: The median of the recent samples.
                        minimum: 0.0
                        type: integer
                      p95Seconds:
                        description: Their 95th percentile.
                        minimum: 0.0
                        type: integer
                      recent:
                        description: The latest 50 samples in seconds, oldest first.
                        type: string
                    required:
                    - count
                    - maxSeconds
                    - p50Seconds
                    - p95Seconds
                    - recent
                    type: object
                  ready:
                    description: Until it was first Ready.
                    properties:
                      count:
                        description: How many samples there have been.
                        minimum: 0.0
                        type: integer
                      maxSeconds:
                        description: The greatest of them.
                        minimum: 0.0
                        type: integer
                      p50Seconds:
                        description: The median of the recent samples.
                        minimum: 0.0
                        type: integer
                      p95Seconds:
                        description: Their 95th percentile.
                        minimum: 0.0
                        type: integer
                      recent:
                        description: The latest 50 samples in seconds, oldest first.
                        type: string
                    required:
                    - count
                    - maxSeconds
                    - p50Seconds
                    - p95Seconds
                    - recent
                    type: object
                  scheduled:
                    description: Until it had a node.
                    properties:
                      count:
                        description: How many samples there have been.
                        minimum: 0.0
                        type: integer
                      maxSeconds:
                        description: The greatest of them.
                        minimum: 0.0
                        type: integer
                      p50Seconds:
                        description: The median of the recent samples.
                        minimum: 0.0
                        type: integer
                      p95Seconds:
                        description: Their 95th percentile.
                        minimum: 0.0
                        type: integer
                      recent:
                        description: The latest 50 samples in seconds, oldest first.
                        type: string
                    required:
                    - count
                    - maxSeconds
                    - p50Seconds
                    - p95Seconds
                    - recent
                    type: object
                  started:
                    description: >-
                      Until every ordinary container ran and was past its postStart hook and startup
                      probe.
                    properties:
                      count:
                        description: How many samples there have been.
                        minimum: 0.0
                        type: integer
                      maxSeconds:
                        description: The greatest of them.
                        minimum: 0.0
                        type: integer
                      p50Seconds:
                        description: The median of the recent samples.
                        minimum: 0.0
                        type: integer
                      p95Seconds:
                        description: Their 95th percentile.
                        minimum: 0.0
                        type: integer
                      recent:
                        description: The latest 50 samples in seconds, oldest first.
                        type: string
                    required:
                    - count
                    - maxSeconds
                    - p50Seconds
                    - p95Seconds
                    - recent
                    type: object
                type: object
              state:
                description: The most pressing thing about the workload's Pods now.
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
              stop:
                description: How long deleted Pods took to stop.
                properties:
                  cutShort:
                    description: The longest time after SIGTERM that was not enough.
                    properties:
                      budgetSeconds:
                        description: The time that the container had.
                        minimum: 0.0
                        type: integer
                      completedSince:
                        description: How many have ended in time since. At 50 this entry lapses.
                        minimum: 0.0
                        type: integer
                    required:
                    - budgetSeconds
                    - completedSince
                    type: object
                  shutdown:
                    description: >-
                      From the end of the preStop sleep to the exit of the last ordinary container,
                      where none was killed.
                    properties:
                      count:
                        description: How many samples there have been.
                        minimum: 0.0
                        type: integer
                      maxSeconds:
                        description: The greatest of them.
                        minimum: 0.0
                        type: integer
                      p50Seconds:
                        description: The median of the recent samples.
                        minimum: 0.0
                        type: integer
                      p95Seconds:
                        description: Their 95th percentile.
                        minimum: 0.0
                        type: integer
                      recent:
                        description: The latest 50 samples in seconds, oldest first.
                        type: string
                    required:
                    - count
                    - maxSeconds
                    - p50Seconds
                    - p95Seconds
                    - recent
                    type: object
                  stopped:
                    description: From the deletion to the exit of the last container.
                    properties:
                      count:
                        description: How many samples there have been.
                        minimum: 0.0
                        type: integer
                      maxSeconds:
                        description: The greatest of them.
                        minimum: 0.0
                        type: integer
                      p50Seconds:
                        description: The median of the recent samples.
                        minimum: 0.0
                        type: integer
                      p95Seconds:
                        description: Their 95th percentile.
                        minimum: 0.0
                        type: integer
                      recent:
                        description: The latest 50 samples in seconds, oldest first.
                        type: string
                    required:
                    - count
                    - maxSeconds
                    - p50Seconds
                    - p95Seconds
                    - recent
                    type: object
                type: object
            type: object
        required:
        - spec
        title: LifecycleReport
        type: object
    served: true
    storage: true
    subresources:
      status: {}
