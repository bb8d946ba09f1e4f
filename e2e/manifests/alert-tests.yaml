# For `promtool test rules`: a healthy hour raises nothing, and each fault raises its own alert.
rule_files: [../../charts/managed-lifecycle/alerts/rules.yaml]
evaluation_interval: 1m
tests:
  - name: healthy, with a short wait and a single probe restart
    interval: 1m
    input_series:
      - {series: 'managed_lifecycle_leader{pod="a"}', values: 1x20 0x40}
      - {series: 'managed_lifecycle_leader{pod="b"}', values: 0x22 1x38}
      - {series: 'managed_lifecycle_certificate_expiry_timestamp_seconds{certificate="serving"}', values: 864000x60}
      - {series: 'managed_lifecycle_admissions_total{result="fault"}', values: 4x60}
      - {series: 'managed_lifecycle_admissions_total{result="denied"}', values: 0+1x60}
      - {series: 'managed_lifecycle_admission_duration_seconds_bucket{le="0.1"}', values: 0+100x60}
      - {series: 'managed_lifecycle_admission_duration_seconds_bucket{le="+Inf"}', values: 0+100x60}
      - {series: 'managed_lifecycle_reconciles_total{controller="report",result="ok"}', values: 0+9x60}
      - {series: 'managed_lifecycle_reconciles_total{controller="report",result="error"}', values: 0+1x60}
      - {series: 'managed_lifecycle_watch_errors_total{kind="Job"}', values: 0x20 12x40}
      - {series: 'managed_lifecycle_policy_ready{namespace="shop",policy="web"}', values: 1x60}
      - {series: 'managed_lifecycle_policy_pods{namespace="shop",policy="web",state="stale"}', values: 3x60}
      - {series: 'managed_lifecycle_migrations_total{state="succeeded"}', values: 0+1x60}
      - {series: 'managed_lifecycle_workload_pods{workload="web",state="gated"}', values: 0x10 2x10 0x40}
      - {series: 'managed_lifecycle_deadline_kills_total{workload="web"}', values: 7x60}
      - {series: 'managed_lifecycle_container_restarts_total{workload="web",cause="liveness_probe"}', values: 0x30 1x30}
      - {series: 'managed_lifecycle_container_restarts_total{workload="web",cause="exited"}', values: 0+1x60}
      - {series: 'managed_lifecycle_withheld_restarts_total{workload="web",cause="unless_down"}', values: 4x60}
      - {series: 'managed_lifecycle_evictions_total{result="delayed"}', values: 0+5x60}
      - {series: 'managed_lifecycle_replacements_total{outcome="ready"}', values: 0+1x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}

  - name: no replica
    interval: 1m
    input_series: [{series: managed_lifecycle_leader, values: 1 1 stale}]
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="ManagedLifecycleDown"}', value: 1}]

  - name: a sick operator
    interval: 1m
    input_series:
      - {series: managed_lifecycle_leader, values: 0x30}
      - {series: 'managed_lifecycle_certificate_expiry_timestamp_seconds{certificate="serving"}', values: 86400x30}
      - {series: 'managed_lifecycle_admissions_total{result="fault"}', values: 0x25 1x5}
      - {series: 'managed_lifecycle_evictions_total{result="fault"}', values: 0x25 1x5}
      - {series: 'managed_lifecycle_admission_duration_seconds_bucket{le="0.1"}', values: 0+90x30}
      - {series: 'managed_lifecycle_admission_duration_seconds_bucket{le="0.5"}', values: 0+100x30}
      - {series: 'managed_lifecycle_admission_duration_seconds_bucket{le="+Inf"}', values: 0+100x30}
      - {series: 'managed_lifecycle_reconciles_total{controller="report",result="ok"}', values: 0+1x30}
      - {series: 'managed_lifecycle_reconciles_total{controller="report",result="error"}', values: 0+9x30}
      - {series: 'managed_lifecycle_watch_errors_total{kind="Job"}', values: 0+12x30}
      - {series: 'managed_lifecycle_undecodable_objects_total{kind="Job"}', values: 0x25 1x5}
      - {series: 'managed_lifecycle_events_dropped_total{cause="queue_full"}', values: 0x25 9x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="ManagedLifecycleNoLeader"}', value: 1}
          - {labels: '{alertname="ManagedLifecycleCertificateExpiring"}', value: 1}
          - {labels: '{alertname="ManagedLifecycleAdmissionFaults"}', value: 1}
          - {labels: '{alertname="ManagedLifecycleEvictionFaults"}', value: 1}
          - {labels: '{alertname="ManagedLifecycleAdmissionSlow"}', value: 1}
          - {labels: '{alertname="ManagedLifecycleReconcilesFailing"}', value: 1}
          - {labels: '{alertname="ManagedLifecycleWatchFailing"}', value: 1}
          - {labels: '{alertname="ManagedLifecycleUndecodableObjects"}', value: 1}
          - {labels: '{alertname="ManagedLifecycleEventsDropped"}', value: 1}

  - name: a sick workload
    interval: 1m
    input_series:
      - {series: managed_lifecycle_leader, values: 1x400}
      - {series: 'managed_lifecycle_policy_ready{namespace="shop",policy="web"}', values: 0x400}
      - {series: 'managed_lifecycle_policy_pods{namespace="shop",policy="web",state="stale"}', values: 3x400}
      - {series: 'managed_lifecycle_migrations_total{state="failed"}', values: 0x395 1x5}
      - {series: 'managed_lifecycle_workload_pods{workload="web",state="gated"}', values: 2x400}
      - {series: 'managed_lifecycle_deadline_kills_total{namespace="shop",kind="Deployment",workload="web"}', values: 0x395 1x5}
      - {series: 'managed_lifecycle_hook_failures_total{workload="web",hook="preStop"}', values: 0x395 1x5}
      - {series: 'managed_lifecycle_container_restarts_total{workload="web",cause="startup_probe"}', values: 0x395 1+1x5}
      - {series: 'managed_lifecycle_withheld_restarts_total{workload="web",cause="max_concurrent"}', values: 0x395 4x5}
      - {series: 'managed_lifecycle_replacements_total{outcome="timed_out"}', values: 0x395 1x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 400m
        exp_samples:
          - {labels: '{alertname="ManagedLifecyclePolicyNotReady"}', value: 1}
          - {labels: '{alertname="ManagedLifecycleMigrationFailed"}', value: 1}
          - {labels: '{alertname="ManagedLifecyclePodsGated"}', value: 1}
          - {labels: '{alertname="ManagedLifecycleKilledAtDeadline"}', value: 1}
          - {labels: '{alertname="ManagedLifecycleHooksFailing"}', value: 1}
          - {labels: '{alertname="ManagedLifecycleProbeRestarts"}', value: 1}
          - {labels: '{alertname="ManagedLifecycleRestartsWithheld"}', value: 1}
          - {labels: '{alertname="ManagedLifecycleReplaceTimedOut"}', value: 1}
          - {labels: '{alertname="ManagedLifecycleStalePods"}', value: 1}
    alert_rule_test:
      - alertname: ManagedLifecycleKilledAtDeadline
        eval_time: 400m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: Deployment, workload: web}
            exp_annotations:
              summary: Containers of shop/web were killed at the end of their grace period.
              description: Make the main process exit on SIGTERM, or give it more time with termination.shutdownSeconds.
  - name: each workload that waits for a failed migration has an alert, long after the failure
    interval: 1m
    input_series:
      - {series: managed_lifecycle_leader, values: 1x60}
      - {series: 'managed_lifecycle_migrations_total{state="failed"}', values: 0x5 1x55}
      - {series: 'managed_lifecycle_workload_pods{workload="web",state="migration_failed"}', values: 0x5 1x55}
      - {series: 'managed_lifecycle_workload_pods{workload="worker",state="migration_failed"}', values: 0x5 3x55}
    promql_expr_test:
      - expr: *firing
        eval_time: 10m
        exp_samples: &both
          - {labels: '{alertname="ManagedLifecycleMigrationFailed"}', value: 2}
      - expr: *firing
        eval_time: 60m
        exp_samples: *both
