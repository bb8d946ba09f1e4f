# Speeds up a start that a low CPU limit slows down. Each time the container starts, its limit is 2 CPUs until 10 seconds
# after the Pod is Ready. This needs Kubernetes 1.33, and the chart value boost.enabled.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: startup-boost}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - startupBoost: {cpuLimit: "2", extraSeconds: 10}
