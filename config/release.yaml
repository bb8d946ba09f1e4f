# One migration for web, workers and CronJobs. The Job is made from the Deployment web, and all of them wait for it.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: shop}
spec:
  selector: {matchLabels: {app.kubernetes.io/part-of: shop}}
  init:
    steps:
      - name: migrate
        from: web
        command: [/app, migrate]
        runs: OncePerRevision
        release:
          deployment: web
          label: app.kubernetes.io/version   # without this, the image names the release
        jobPod:
          labels: {app: web}                 # so that the NetworkPolicies of web select the Job's Pod
