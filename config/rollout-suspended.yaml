# No automatic restart begins, for example during a change freeze. New Pods still get the policy.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: rollout}
spec:
  selector: {}
  rollout: {mode: Automatic, suspend: true}
  termination: {shutdownSeconds: 45}
