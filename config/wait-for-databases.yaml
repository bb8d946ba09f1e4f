# Starts the app when its databases accept connections. An open port is not enough: a database opens it while it is
# still recovering or loading, and a proxy opens it with no database behind it. No password is needed.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: wait-for-databases}
spec:
  selector: {matchLabels: {app: web}}
  init:
    waitFor:
      - postgres: {host: postgres}
      - mysql: {host: mysql, port: 3306}
      - redis: {host: redis}
