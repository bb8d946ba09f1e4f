# nginx drops running requests on SIGTERM, but finishes them on SIGQUIT. The hook waits for nginx to exit.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: nginx-quit}
spec:
  selector: {matchLabels: {app: nginx}}
  containers:
    - preStop:
        steps:
          - sleep: {seconds: 5}
          - signal: {name: SIGQUIT}
            timeoutSeconds: 60
