# One migration for web, workers and CronJobs. The Job is made from the Deployment web, and all of them wait for it.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: shop}
spec:
  selector: {matchLabels: {example.com/schema: shop}}   # a label of your own, on the Pods that use the schema
  init:
    steps:
      - name: migrate
        from: web
        command: [/app, migrate]
        runs: OncePerRevision
        release:
          deployment: web
          label: app.kubernetes.io/version   # without this, the image alone names the release
