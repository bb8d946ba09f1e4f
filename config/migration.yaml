# Runs a migration once for each release of the Deployment, after the database is up and before any new Pod starts.
# Label the Pod template `managed-lifecycle.dev/requires-policy: migration`, so that no Pod starts without this policy.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: migration}
spec:
  selector: {matchLabels: {app: web}}
  init:
    waitFor:
      - service: {name: db}
    steps:
      - name: migrate
        from: web
        command: [/app, migrate]
        runs: OncePerRevision
        timeoutSeconds: 900
