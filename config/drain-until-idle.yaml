# Like drain-connections, but does not wait for idle keep-alive connections.
# This is best effort, and only for plain HTTP/1.1: see docs/hooks.md.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: drain-until-idle}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - preStop:
        steps:
          - sleep: {seconds: 5}
          - drain: {until: Idle, quietSeconds: 2}
            timeoutSeconds: 60
