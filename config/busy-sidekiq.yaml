# Sidekiq gives a job only 25 s after SIGTERM. Its process title shows its jobs, such as "sidekiq [2 of 5 busy]".
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: busy-sidekiq}
spec:
  selector: {matchLabels: {app: worker}}
  containers:
    - busy:
        checks:
          - exec: {command: [grep, -qa, '\[[1-9][0-9]* of', /proc/1/cmdline]}
        periodSeconds: 10
        holdEvictionSeconds: 3600
      preStop:
        steps:
          - name: take-no-more
            signal: {name: SIGTSTP}
          # Sidekiq writes its title only every few seconds. An older one would miss a job that has just begun.
          - name: new-title
            waitFor: {exec: {command: [grep, -qa, stopping, /proc/1/cmdline]}}
          - waitUntilIdle: {}
            timeoutSeconds: 3600
