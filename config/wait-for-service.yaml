# Pods are not scheduled until the Service "db" has a ready endpoint.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: wait-for-service}
spec:
  selector: {matchLabels: {app: web}}
  init:
    waitFor:
      - service: {name: db}
