# The primary of a Redis StatefulSet hands over to a replica before it stops, and a replica is Ready only when it has
# the data. FAILOVER pauses writes until a replica has them all. It needs Redis 6.2 or later.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: redis-hand-over}
spec:
  selector: {matchLabels: {app: redis}}
  containers:
    - probes:
        readiness:
          checks:
            - redis: {role: Any, passwordEnv: REDISCLI_AUTH}
          periodSeconds: 2
      preStop:
        steps:
          - name: hand-over
            when:
              - redis: {role: Primary, passwordEnv: REDISCLI_AUTH}
            exec: {command: [redis-cli, -e, FAILOVER]}
          - name: is-replica
            waitFor: {redis: {role: Replica, passwordEnv: REDISCLI_AUTH}}
