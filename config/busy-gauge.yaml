# A worker that has a Prometheus gauge of its running tasks, and finishes them after SIGTERM. This needs no agent.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: busy-gauge}
spec:
  selector: {matchLabels: {app: worker}}
  containers:
    - busy:
        gauge: {port: metrics, path: /metrics, name: jobs_running}
        periodSeconds: 10
        holdEvictionSeconds: 3600
  termination:
    shutdownSeconds: 3600
