apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: shop}
spec:
  selector: {matchLabels: {example.com/schema: shop}}
  init:
    waitFor:
      - postgres: {host: postgres}
      - redis: {host: redis}
    steps:
      - name: migrate
        from: web
        command: [python3, manage.py, migrate]
        runs: OncePerRevision
        release: {deployment: web}   # the worker and the CronJob wait for this Job too
  containers:
    - name: web
      preStop:
        steps:
          - sleep: {seconds: 5}
          - markStopping: {}
          - drain: {}
  termination:
    shutdownSeconds: 60              # the longest Celery task
