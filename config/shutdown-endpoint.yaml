# Tells the app to stop before it gets SIGTERM. In preStop, the next step runs even if a step fails.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: shutdown-endpoint}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - preStop:
        steps:
          - name: deregister
            httpPost: {port: http, path: /deregister}
            timeoutSeconds: 10
          - name: shutdown
            httpGet: {port: http, path: /shutdown}
            timeoutSeconds: 10
