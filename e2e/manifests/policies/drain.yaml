# The smallest useful policy.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ClusterManagedLifecycle
metadata: {name: drain}
spec:
  selector: {}
  containers:
    - preStop:
        existing: Keep
        steps:
          - sleep: {seconds: 5}
