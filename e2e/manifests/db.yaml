# A stand-in for a database: its log shows each request that a migration makes.
apiVersion: v1
kind: Pod
metadata:
  name: db
  labels: {app: db, managed-lifecycle.dev/skip: "true"}
spec:
  containers:
    - name: db
      image: localhost/fixture:test
      args: [serve, "80"]
      readinessProbe: {httpGet: {port: 80, path: /ready}, periodSeconds: 1, timeoutSeconds: 5}
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  selector: {app: db}
  clusterIP: None
  ports: [{port: 80}]
