# Changes no Pod, and makes no Pod stale. After you apply it, run: kubectl get lifecyclereports -A
# Each workload gets a report of how its Pods start and stop, and of what this preStop sleep would change.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ClusterManagedLifecycle
metadata: {name: observe}
spec:
  selector: {}
  mode: Audit
  containers:
    - preStop:
        steps:
          - sleep: {seconds: 5}
