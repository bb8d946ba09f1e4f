# gunicorn with threads, which keep connections alive. /slow/0.3 takes 0.3 s, and /chunked comes in two parts.
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  gunicorn.conf.py: |
    bind = ":8080"
    threads = 64
  app.py: |
    import time

    def application(environ, start_response):
        environ["wsgi.input"].read()
        if environ["PATH_INFO"] == "/chunked":
            start_response("200 OK", [])
            return iter([b"first\n", b"hello\n"])
        time.sleep(float(environ["PATH_INFO"].rpartition("/")[2] or 0))
        start_response("200 OK", [("Content-Length", "6")])
        return [b"hello\n"]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      volumes: [{name: app, configMap: {name: web}}]
      containers:
        - name: web
          image: localhost/runtimes:test
          command: [gunicorn, app]
          workingDir: /app
          volumeMounts: [{name: app, mountPath: /app}]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {port: http, path: /}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 10}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: http}]
