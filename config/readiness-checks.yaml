# A container is ready only while its cache exists and its health endpoint says so in the body.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: readiness-checks}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - probes:
        readiness:
          checks:
            - file: {path: /data/cache}
            - httpGet: {port: http, path: /health, expect: {bodyContains: UP}}
          periodSeconds: 5
          timeoutSeconds: 3
