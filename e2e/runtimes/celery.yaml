# A Celery worker with one task, which takes longer than the default grace period.
apiVersion: v1
kind: ConfigMap
metadata: {name: worker}
data:
  tasks.py: |
    import time
    from celery import Celery
    from redis import Redis

    app = Celery(broker="redis://redis")

    @app.task
    def work():
        Redis("redis").set("task", "started")
        time.sleep(45)
        Redis("redis").set("task", "finished")
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  replicas: 1
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      securityContext: {runAsUser: 65534, runAsGroup: 65534}
      volumes: [{name: app, configMap: {name: worker}}]
      containers:
        - name: worker
          image: localhost/runtimes:test
          command: [celery, -A, tasks, worker, --concurrency=1]
          workingDir: /app
          volumeMounts: [{name: app, mountPath: /app}]
---
apiVersion: v1
kind: Pod
metadata: {name: redis, labels: {app: redis}}
spec:
  containers: [{name: redis, image: localhost/runtimes:test, command: [redis-server, --protected-mode, "no", --save, ""]}]
---
apiVersion: v1
kind: Service
metadata: {name: redis}
spec:
  selector: {app: redis}
  ports: [{port: 6379}]
