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
        release: {deployment: web, label: app.kubernetes.io/version}
  rollout:
    after:
      - {name: contract, from: web, command: [python3, manage.py, check], env: [{name: ROLE, value: contract}]}
  containers:
    - name: web
      preStop:
        steps:
          - sleep: {seconds: 5}
          - markStopping: {}
          - drain: {}
