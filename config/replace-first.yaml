# A node drain starts each Pod's replacement first, so even a single replica has no downtime.
# Needs the chart value evictions.enabled: true.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: replace-first}
spec:
  selector: {matchLabels: {app: web}}
  termination:
    eviction: ReplaceFirst
    replaceTimeoutSeconds: 600
  containers:
    - preStop:
        steps:
          - sleep: {seconds: 5}   # the old Pod serves until proxies have switched to the new one
