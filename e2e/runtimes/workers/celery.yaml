# A Celery worker that runs one task at a time.
apiVersion: v1
kind: ConfigMap
metadata: {name: worker}
data:
  tasks.py: |
    import socket
    import time
    from celery import Celery
    from redis import Redis

    app = Celery(broker="redis://redis")

    @app.task
    def work(name: str, seconds: int) -> None:
        Redis("redis").rpush("started", f"{name} {socket.gethostname()}")
        time.sleep(seconds)
        Redis("redis").rpush("finished", f"{name} {socket.gethostname()}")
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      securityContext: {runAsUser: 65534, runAsGroup: 65534}
      volumes: [{name: app, configMap: {name: worker}}]
      containers:
        - name: worker
          image: localhost/runtimes:test
          command: [celery, -A, tasks, worker, --concurrency=1, --disable-prefetch, --without-mingle, --without-gossip, --loglevel=INFO]
          workingDir: /app
          volumeMounts: [{name: app, mountPath: /app}]
