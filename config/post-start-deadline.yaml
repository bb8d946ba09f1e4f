# Supervises the postStart that a container already has: it gets a deadline, its output goes to `kubectl logs`, and the
# cause of a failure to `kubectl describe`.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: post-start-deadline}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - postStart:
        timeoutSeconds: 15
