groups:
  - name: managed-lifecycle-operator
    rules:
      - alert: ManagedLifecycleDown
        expr: absent(managed_lifecycle_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the operator is being scraped.
          description: If no replica is running, no policy is applied to new Pods. Pods that require a policy, and Pods in fail-closed namespaces, are denied.
      - alert: ManagedLifecycleNoLeader
        expr: max(managed_lifecycle_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the operator holds the Lease.
          description: Gated Pods are not released, and reports are not updated. See the operator's log for the cause.
      - alert: ManagedLifecycleCertificateExpiring
        expr: min by (certificate) (managed_lifecycle_certificate_expiry_timestamp_seconds) - time() < 3 * 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The webhook's {{ $labels.certificate }} certificate expires within three days.
          description: The certificate should already have been renewed. See the operator's log for the cause.
      - alert: ManagedLifecycleAdmissionFaults
        expr: sum(increase(managed_lifecycle_admissions_total{result="fault"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The webhook had an internal error, so no policy was applied to a Pod.
          description: The operator's log names the workload and the cause.
      - alert: ManagedLifecycleEvictionFaults
        expr: sum(increase(managed_lifecycle_evictions_total{result="fault"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The webhook for evictions had an error, so an eviction did not wait for a replacement.
          description: The operator's log names the Pod and the cause.
      - alert: ManagedLifecycleAdmissionSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(managed_lifecycle_admission_duration_seconds_bucket[5m]))) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The 99th percentile of admission latency is above 100 ms.
          description: Check whether the operator's Pods have enough CPU.
      - alert: ManagedLifecycleReconcilesFailing
        expr: |
          sum by (controller) (rate(managed_lifecycle_reconciles_total{result="error"}[5m]))
            / sum by (controller) (rate(managed_lifecycle_reconciles_total[5m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than half of the {{ $labels.controller }} controller's reconciliations are failing.
          description: See the operator's log for the errors.
      - alert: ManagedLifecycleWatchFailing
        expr: sum by (kind) (increase(managed_lifecycle_watch_errors_total[2m])) > 3
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The operator cannot list or watch {{ $labels.kind }} objects.
          description: It is working with old data about them. See the operator's log for the cause.
      - alert: ManagedLifecycleUndecodableObjects
        expr: sum by (kind) (increase(managed_lifecycle_undecodable_objects_total[30m])) > 0
        labels: {severity: info}
        annotations:
          summary: The operator cannot decode a {{ $labels.kind }}.
          description: Other objects are not affected. The operator's log names the object and the cause.
      - alert: ManagedLifecycleEventsDropped
        expr: sum by (cause) (increase(managed_lifecycle_events_dropped_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The operator has dropped Events ({{ $labels.cause }}).
          description: kubectl describe may not show why a Pod is waiting. See the operator's log for the cause.
  - name: managed-lifecycle-workloads
    rules:
      - alert: ManagedLifecyclePolicyNotReady
        expr: max by (namespace, policy) (managed_lifecycle_policy_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The policy {{ $labels.policy }} is not Ready.
          description: "See the policy's status for the cause: kubectl get managedlifecycles,clustermanagedlifecycles -A -o wide"
      - alert: ManagedLifecycleMigrationFailed
        # One alert for each workload that waits. If none does, one for a recent failure.
        expr: >-
          max by (namespace, kind, workload) (managed_lifecycle_workload_pods{state="migration_failed"}) > 0
          or on () sum(increase(managed_lifecycle_migrations_total{state=~"failed|blocked"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A migration failed or could not start.
          description: "New Pods are waiting for the migration. Look for MigrationFailed or MigrationBlocked in: kubectl get lifecyclereports -A"
      - alert: ManagedLifecyclePodsGated
        expr: max by (namespace, kind, workload) (managed_lifecycle_workload_pods{state="gated"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pods of {{ $labels.namespace }}/{{ $labels.workload }} have been waiting at a scheduling gate for 15 minutes.
          description: "See what they are waiting for: kubectl get lifecyclereports -n {{ $labels.namespace }} -o wide"
      - alert: ManagedLifecycleKilledAtDeadline
        expr: sum by (namespace, kind, workload) (increase(managed_lifecycle_deadline_kills_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Containers of {{ $labels.namespace }}/{{ $labels.workload }} were killed at the end of their grace period.
          description: Make the main process exit on SIGTERM, or give it more time with termination.shutdownSeconds.
      - alert: ManagedLifecycleHooksFailing
        expr: sum by (namespace, kind, workload, hook) (increase(managed_lifecycle_hook_failures_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.hook }} step of {{ $labels.namespace }}/{{ $labels.workload }} failed.
          description: The workload's LifecycleReport names the step and the cause under status.incidents.
      - alert: ManagedLifecycleProbeRestarts
        expr: |
          sum by (namespace, kind, workload, cause) (
            increase(managed_lifecycle_container_restarts_total{cause=~".+_probe"}[30m])
          ) > 2
        labels: {severity: warning}
        annotations:
          summary: A probe keeps restarting containers of {{ $labels.namespace }}/{{ $labels.workload }}.
          description: If the containers are only slow to start, the workload's LifecycleReport recommends a startup budget.
      - alert: ManagedLifecycleRestartsWithheld
        expr: sum by (namespace, kind, workload, cause) (increase(managed_lifecycle_withheld_restarts_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Liveness probes of {{ $labels.namespace }}/{{ $labels.workload }} fail, and restarts are withheld ({{ $labels.cause }}).
          description: Either several Pods fail at once, or a dependency is down. Look for a cause that the Pods share.
      - alert: ManagedLifecycleReplaceTimedOut
        expr: sum(increase(managed_lifecycle_replacements_total{outcome="timed_out"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The replacement of a Pod that is being evicted was not Ready in time.
          description: "Find the workload: kubectl get events -A --field-selector reason=ReplaceTimedOut"
      - alert: ManagedLifecycleStalePods
        expr: max by (namespace, policy) (managed_lifecycle_policy_pods{state="stale"}) > 0
        for: 6h
        labels: {severity: info}
        annotations:
          summary: For six hours, some Pods have been running without the current version of the policy {{ $labels.policy }}.
          description: "Each workload's report has the command that replaces the stale Pods: kubectl get lifecyclereports -A -o wide"
