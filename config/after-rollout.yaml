# Adds columns before a release, and drops the old ones when the last Pod that needs them has gone.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: shop}
spec:
  selector: {matchLabels: {example.com/schema: shop}}
  init:
    steps:
      - name: expand
        from: web
        command: [/app, migrate]
        runs: OncePerRevision
        release: {deployment: web}
  rollout:
    after:
      - {name: contract, from: web, command: [/app, migrate, --contract]}
