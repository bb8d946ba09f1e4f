# nginx in front of another Service. /slow/0.3 takes 0.3 s.
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  nginx.conf: |
    daemon off;
    pid /tmp/nginx.pid;
    error_log stderr;
    events {}
    http {
      access_log off;
      server {
        listen 8080;
        # The recipe begins.
        error_page 418 = @stopping;
        if (-f /.managed-lifecycle/state/stopping) {
          return 418;
        }
        location @stopping {
          keepalive_timeout 0;
          proxy_pass http://backend:8080;
        }
        # The recipe ends.
        location / {
          proxy_pass http://backend:8080;
        }
      }
    }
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
        - name: nginx
          image: localhost/runtimes:test
          command: [nginx, -e, stderr, -c, /app/nginx.conf]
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
---
apiVersion: v1
kind: Pod
metadata: {name: backend, labels: {app: backend}}
spec:
  terminationGracePeriodSeconds: 1
  containers: [{name: backend, image: localhost/fixture:test, args: [quiet, then, serve]}]
---
apiVersion: v1
kind: Service
metadata: {name: backend}
spec:
  selector: {app: backend}
  ports: [{port: 8080}]
