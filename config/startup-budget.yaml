# Keeps probes from killing a slow start or delaying a fast one. Each container may take a minute to start, and is
# ready as soon as it responds.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: startup-budget}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - probes:
        startupBudgetSeconds: 60
