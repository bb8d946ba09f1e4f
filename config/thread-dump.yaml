# Makes a JVM print its threads before its own liveness probe restarts it. Read them with `kubectl logs --previous`.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: thread-dump}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - probes:
        restarts:
          before:
            - signal: {name: SIGQUIT}
