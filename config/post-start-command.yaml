# Runs a command with a value from the container's environment. A native hook does not expand variables.
# The container starts even if the last attempt fails.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: post-start-command}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - postStart:
        steps:
          - name: announce
            exec: {command: [/app, announce, "$(POD_NAME)"]}
            retries: 2
            timeoutSeconds: 10
            onFailure: Continue
