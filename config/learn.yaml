# Gives each new Pod the startup budget that its workload's earlier starts call for.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: learn}
spec:
  selector: {}
  containers:
    - probes:
        learn: {mode: Apply, minSeconds: 10, maxSeconds: 600}
