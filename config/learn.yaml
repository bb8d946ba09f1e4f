# Gives each new Pod a startup budget that is based on how long earlier Pods of its workload took to start.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: learn}
spec:
  selector: {}
  containers:
    - probes:
        learn: {mode: Apply, minSeconds: 10, maxSeconds: 600}
