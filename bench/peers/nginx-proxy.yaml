# nginx in front of the Service web. It keeps its connections alive, and never retries.
apiVersion: v1
kind: ConfigMap
metadata: {name: proxy}
data:
  nginx.conf: |
    daemon off;
    pid /tmp/nginx.pid;
    error_log stderr;
    events { worker_connections 2048; }
    http {
      access_log off;
      keepalive_requests 1000000;
      upstream web { server web:80 max_fails=0; keepalive 256; }
      server {
        listen 8080;
        location / {
          proxy_pass http://web;
          proxy_http_version 1.1;
          proxy_set_header Connection "";
          proxy_next_upstream off;
        }
      }
    }
---
apiVersion: v1
kind: Pod
metadata: {name: proxy, labels: {app: proxy}}
spec:
  terminationGracePeriodSeconds: 1
  volumes: [{name: app, configMap: {name: proxy}}]
  containers:
    - name: proxy
      image: localhost/runtimes:test
      command: [nginx, -e, stderr, -c, /app/nginx.conf]
      volumeMounts: [{name: app, mountPath: /app}]
      readinessProbe: {httpGet: {port: 8080}, periodSeconds: 2, failureThreshold: 100}
---
apiVersion: v1
kind: Service
metadata: {name: proxy}
spec:
  selector: {app: proxy}
  ports: [{port: 80, targetPort: 8080}]
