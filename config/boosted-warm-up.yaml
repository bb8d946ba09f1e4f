# Sends 200 requests to the app before it gets traffic, with a higher CPU limit meanwhile.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: boosted-warm-up}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - startupBoost: {cpuLimit: "2"}
      postStart:
        steps:
          - name: warm
            httpGet: {port: http, path: /warm}
            repeat: {times: 200, parallel: 4}
            timeoutSeconds: 120
