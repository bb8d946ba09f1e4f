# A worker that finishes its running tasks after SIGTERM needs only time. It gets no traffic, so it needs no sleep.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: queue-worker}
spec:
  selector: {matchLabels: {app: worker}}
  termination:
    shutdownSeconds: 300
