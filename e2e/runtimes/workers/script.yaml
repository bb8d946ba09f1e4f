# A script that takes tasks from a list, and dies at SIGTERM.
apiVersion: v1
kind: ConfigMap
metadata: {name: worker}
data:
  work.sh: |
    trap 'exit 143' TERM
    echo ready
    while :; do
      redis-cli -h redis brpop tasks 0 >/tmp/task &
      wait $! || { sleep 1; continue; }
      set -- $(tail -n 1 /tmp/task)
      touch /tmp/working
      redis-cli -h redis rpush started "$1 $HOSTNAME"
      sleep "$2" &
      wait $!
      redis-cli -h redis rpush finished "$1 $HOSTNAME"
      rm /tmp/working
    done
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
          command: [sh, work.sh]
          workingDir: /app
          volumeMounts: [{name: app, mountPath: /app}]
