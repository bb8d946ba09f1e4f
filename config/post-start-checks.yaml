# Keeps a container from becoming ready until it has written its cache, its own tool agrees, and it reports good health.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: post-start-checks}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - postStart:
        steps:
          - name: cache
            waitFor: {file: {path: /data/cache, maxAgeSeconds: 600}}
            timeoutSeconds: 120
          - name: status
            waitFor: {exec: {command: [/app/status]}}
          - name: health
            waitFor: {httpGet: {port: http, path: /health, expect: {statuses: [200], bodyContains: UP}}}
