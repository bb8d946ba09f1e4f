# Probes that neither kill a slow start nor delay a fast one: each container may take a minute, and is ready as soon
# as it answers.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: startup-budget}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - probes:
        startupBudgetSeconds: 60
