# Moves clients that keep their connections alive to another Pod before the app stops, with no change to the app.
# The Service must target the container's port by name.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata:
  name: relay
spec:
  selector:
    matchLabels: {app: web}
  containers:
    - relay: {}
