# Adds a timeout to a container's existing postStart hook. The hook's output appears in `kubectl logs`, and the
# cause of a failure appears in `kubectl describe`.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: post-start-deadline}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - postStart:
        timeoutSeconds: 15
