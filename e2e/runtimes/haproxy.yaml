# HAProxy in front of another Service. /slow/0.3 takes 0.3 s.
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  haproxy.cfg: |
    global
      maxconn 500
    defaults
      mode http
      timeout connect 5s
      timeout client 60s
      timeout server 60s
      # The recipe begins.
      option idle-close-on-response
      # The recipe ends.
    listen web
      bind :8080
      server backend backend:8080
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
        - name: haproxy
          image: localhost/runtimes:test
          command: [haproxy, -W, -db, -f, /app/haproxy.cfg]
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
