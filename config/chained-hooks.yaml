# A platform team sets a default. An app team shortens the sleep and adds a step.
# The Pods of web sleep for 2 s, deregister, flush, and then run their existing preStop hook, if they have one.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ClusterManagedLifecycle
metadata: {name: fleet}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - preStop:
        steps:
          - sleep: {seconds: 15}
          - name: deregister
            httpPost: {port: http, path: /deregister}
            timeoutSeconds: 10
---
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - preStop:
        steps:
          - sleep: {seconds: 2}
          - name: flush
            httpPost: {port: http, path: /flush}
            timeoutSeconds: 20
