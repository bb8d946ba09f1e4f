# The queue of the workers beside this file. Each task also adds "ID POD" to the lists `started` and `finished`.
apiVersion: v1
kind: Pod
metadata: {name: redis, labels: {app: redis}}
spec:
  containers:
    - name: redis
      image: localhost/runtimes:test
      command: [redis-server, --protected-mode, "no", --save, ""]
      readinessProbe: {tcpSocket: {port: 6379}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: redis}
spec:
  selector: {app: redis}
  ports: [{port: 6379}]
