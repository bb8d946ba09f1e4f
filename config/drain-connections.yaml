# Delays SIGTERM while a client is connected, for up to a minute. An idle Pod stops as soon as its sleep ends.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: drain-connections}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - preStop:
        steps:
          - sleep: {seconds: 5}
          - drain: {}
            timeoutSeconds: 60
