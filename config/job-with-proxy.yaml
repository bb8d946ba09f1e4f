# A Job that talks through a proxy container: the proxy is ready before the work starts, and is stopped when it ends.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: job-with-proxy}
spec:
  selector: {}
  kinds: [Job]
  init:
    sidecars:
      - name: proxy
