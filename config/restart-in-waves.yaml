# When the liveness probe fails on many Pods at once, at most two of them restart at a time.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: restart-in-waves}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - probes:
        restarts: {maxConcurrent: 2}
