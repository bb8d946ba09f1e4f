# Calls the app once it listens. A native httpGet hook is tried once, at once, and takes a 404 for success.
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
