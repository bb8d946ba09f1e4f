# Starts the app when a name resolves, a port is open and a server is healthy. One init container waits for all three.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: wait-for-dependencies}
spec:
  selector: {matchLabels: {app: web}}
  init:
    waitFor:
      - dns: {name: queue}
      - tcpSocket: {host: cache, port: 6379}
      - httpGet: {host: api, port: 80, path: /ready}
        timeoutSeconds: 600
