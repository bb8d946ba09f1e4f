# Restarts the Deployments whose Pods do not have this policy yet: first one Deployment, then a few at a time.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: rollout}
spec:
  selector: {}
  rollout: {mode: Automatic}
  termination: {shutdownSeconds: 45}
