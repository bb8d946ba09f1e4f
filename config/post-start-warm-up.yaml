# Calls the app when it is listening. A native httpGet hook is tried only once, immediately, and treats a 404 as success.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: post-start-warm-up}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - postStart:
        steps:
          - name: warm
            httpGet: {port: http, path: /warm}
            timeoutSeconds: 60
