# Restarts a container that leaks memory before the kernel kills it, and asks for evidence first. Node.js writes a
# report at SIGUSR2 if it runs with --report-on-signal. The container needs a memory limit.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: memory-leak}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - probes:
        liveness:
          checks:
            - memory: {belowPercent: 90}
        restarts:
          before:
            - signal: {name: SIGUSR2}
