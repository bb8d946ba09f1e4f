# Moves clients with kept-alive connections to other Pods before SIGTERM. The app must answer with `Connection: close`
# while the file /.managed-lifecycle/state/stopping exists.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: keep-alive}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - preStop:
        steps:
          - sleep: {seconds: 5}
          - markStopping: {}
          - drain: {}
