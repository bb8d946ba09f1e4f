# Keeps rollouts from dropping requests: each Pod serves for 5 s after its deletion, while proxies stop sending to it.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: drain}
spec:
  selector: {}
  kinds: [Deployment]
  containers:
    - preStop:
        steps:
          - sleep: {seconds: 5}
