# Waits for two Services to exist, then downloads a file into a volume of the container named app.
apiVersion: managed-lifecycle.dev/v1alpha1
kind: ManagedLifecycle
metadata: {name: wait-and-download}
spec:
  selector: {matchLabels: {app: web}}
  init:
    waitFor:
      - dns: {name: myservice}
      - dns: {name: mydb}
    steps:
      - name: download
        from: app
        command: [/app, download, "http://myservice/index.html", /data/index.html]
        timeoutSeconds: 60
