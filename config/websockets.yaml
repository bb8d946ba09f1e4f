# Gives a WebSocket server time to close its connections one by one. The app must begin that when the file
# /.managed-lifecycle/state/stopping exists, and its clients must connect again.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: websockets}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - preStop:
        steps:
          - sleep: {seconds: 5}
          - markStopping: {}
          - drain: {}
            timeoutSeconds: 60
