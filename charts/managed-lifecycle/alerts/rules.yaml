groups:
  - name: managed-lifecycle-operator
    rules:
      - alert: ManagedLifecycleDown
        expr: absent(managed_lifecycle_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the operator is being scraped.
          description: If none is running, new Pods get no policy, and those that require one are refused.
      - alert: ManagedLifecycleNoLeader
        expr: max(managed_lifecycle_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the operator holds the Lease.
          description: Gated Pods are not released, and nothing is reported. The operator's log says why.
      - alert: ManagedLifecycleCertificateExpiring
        expr: min by (certificate) (managed_lifecycle_certificate_expiry_timestamp_seconds) - time() < 3 * 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The webhook's {{ $labels.certificate }} certificate expires within three days.
          description: It should have been renewed by now. The operator's log says why it was not.
      - alert: ManagedLifecycleAdmissionFaults
        expr: sum(increase(managed_lifecycle_admissions_total{result="fault"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The webhook failed on a Pod, which did not get its policies.
          description: The operator's log names the workload and the cause.
      - alert: ManagedLifecycleAdmissionSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(managed_lifecycle_admission_duration_seconds_bucket[5m]))) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One admission in a hundred takes more than 100 ms.
          description: Check whether the operator's Pods are short of CPU.
      - alert: ManagedLifecycleReconcilesFailing
        expr: |
          sum by (controller) (rate(managed_lifecycle_reconciles_total{result="error"}[5m]))
            / sum by (controller) (rate(managed_lifecycle_reconciles_total[5m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most of the {{ $labels.controller }} controller's work is failing.
          description: The operator's log has each error.
  - name: managed-lifecycle-workloads
    rules:
      - alert: ManagedLifecyclePolicyNotReady
        expr: max by (namespace, policy) (managed_lifecycle_policy_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The policy {{ $labels.policy }} is not Ready.
          description: "Its status says why: kubectl get managedlifecycles,clustermanagedlifecycles -A -o wide"
      - alert: ManagedLifecycleMigrationFailed
        expr: sum(increase(managed_lifecycle_migrations_total{state=~"failed|blocked"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A migration failed or could not start.
          description: "New Pods wait for it. Look for the state Gated: kubectl get lifecyclereports -A"
      - alert: ManagedLifecyclePodsGated
        expr: max by (namespace, kind, workload) (managed_lifecycle_workload_pods{state="gated"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pods of {{ $labels.namespace }}/{{ $labels.workload }} have been at a scheduling gate for 15 minutes.
          description: "See what they wait for: kubectl get lifecyclereports -n {{ $labels.namespace }} -o wide"
      - alert: ManagedLifecycleKilledAtDeadline
        expr: sum by (namespace, kind, workload) (increase(managed_lifecycle_deadline_kills_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Containers of {{ $labels.namespace }}/{{ $labels.workload }} were killed at the end of their grace period.
          description: Make the main process exit on SIGTERM, or give it longer with termination.shutdownSeconds.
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
          description: If they only start slowly, the workload's LifecycleReport recommends a startup budget.
      - alert: ManagedLifecycleStalePods
        expr: max by (namespace, policy) (managed_lifecycle_policy_pods{state="stale"}) > 0
        for: 6h
        labels: {severity: info}
        annotations:
          summary: Pods have gone six hours without the policy {{ $labels.policy }} as it is now.
          description: "Each workload's report has the command that mends them: kubectl get lifecyclereports -A -o wide"
