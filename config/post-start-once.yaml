# Registers once per Pod, and warms up the app after every start of the container.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: post-start-once}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - postStart:
        steps:
          - name: register
            httpPost: {port: http, path: /register, body: '{"pod": "$(HOSTNAME)"}'}
            runs: OncePerPod
          - name: warm
            httpPost: {port: http, path: /warm}
