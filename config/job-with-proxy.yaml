# For a Job with a proxy container: the proxy is ready before the main container starts, and is stopped after it exits.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: job-with-proxy}
spec:
  selector: {}
  kinds: [Job]
  init:
    sidecars:
      - name: proxy
