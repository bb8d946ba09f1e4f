# Celery stops taking tasks at SIGTERM and then finishes the ones it has. So it needs time, and no waitUntilIdle.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: busy-celery}
spec:
  selector: {matchLabels: {app: worker}}
  containers:
    - busy:
        checks:
          # If Celery does not answer, the sleep makes the check time out. A failed check would mark the Pod as idle.
          - exec:
              command: [sh, -c, '(celery -A tasks inspect active -t 8 -d "celery@$(HOSTNAME)" || sleep 600) | grep time_start']
        periodSeconds: 10
        holdEvictionSeconds: 3600
  termination:
    shutdownSeconds: 3600
