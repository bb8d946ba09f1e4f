# Touches the hooks, init containers, probes and grace period of any Pod.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ClusterManagedLifecycle
metadata: {name: full}
spec:
  selector: {}
  init:
    waitFor:
      - dns: {name: kubernetes.default}
  containers:
    - postStart:
        steps:
          - waitFor: {dns: {name: kubernetes.default}}
      preStop:
        steps:
          - sleep: {seconds: 5}
          - drain: {}
            timeoutSeconds: 10
      probes:
        startupBudgetSeconds: 120
