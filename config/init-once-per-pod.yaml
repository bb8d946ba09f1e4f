# Fills a volume once. A native init container runs again whenever the Pod's sandbox is recreated, as after a reboot.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: init-once-per-pod}
spec:
  selector: {matchLabels: {app: web}}
  init:
    steps:
      - name: seed
        from: app
        command: [/app, seed]
        runs: OncePerPod
