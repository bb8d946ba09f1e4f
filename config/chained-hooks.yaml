# A platform team's default, and a team that shortens its sleep and adds a step.
# The Pods of web sleep for 2 s, deregister, flush, and then run any preStop of their own.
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
