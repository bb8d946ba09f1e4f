# A worker that dies at SIGTERM, and has the file /tmp/working while it runs a task. A scale-down removes idle Pods
# first, an eviction waits for the task, and so does SIGTERM.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: busy-script}
spec:
  selector: {matchLabels: {app: worker}}
  containers:
    - busy:
        checks:
          - file: {path: /tmp/working}
        periodSeconds: 10
        holdEvictionSeconds: 3600
      preStop:
        steps:
          - waitUntilIdle: {}
            timeoutSeconds: 3600
