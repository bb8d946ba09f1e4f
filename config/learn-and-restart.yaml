# Learns a startup budget, and restarts a Deployment whose Pods are killed under a smaller budget than has been learned.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: learn-and-restart}
spec:
  selector: {}
  containers:
    - probes:
        learn: {mode: Apply, maxSeconds: 600, restartWhenKilled: true}
