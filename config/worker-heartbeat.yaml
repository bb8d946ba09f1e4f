# Restarts a worker whose heartbeat file is old, unless the cause is that Redis is down.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: worker-heartbeat}
spec:
  selector: {matchLabels: {app: worker}}
  containers:
    - probes:
        startupBudgetSeconds: 120
        liveness:
          checks:
            - file: {path: /tmp/heartbeat, maxAgeSeconds: 60}
          periodSeconds: 10
          # Celery waits for up to 32 s between its attempts to connect again.
          failureThreshold: 6
        restarts:
          unlessDown:
            - redis: {host: redis}
