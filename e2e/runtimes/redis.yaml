# Three Redis servers. HAProxy finds the primary, for clients and for the replicas. Make the first one with REPLICAOF NO ONE.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis}
spec:
  replicas: 3
  serviceName: redis
  selector: {matchLabels: {app: redis}}
  template:
    metadata: {labels: {app: redis}}
    spec:
      containers:
        - name: redis
          image: localhost/runtimes:test
          command: [redis-server, --save, "", --replicaof, primary, "6379", --repl-diskless-sync-delay, "2"]
          args: [--requirepass, $(REDISCLI_AUTH), --masterauth, $(REDISCLI_AUTH), --replica-announce-ip, $(POD_IP)]
          workingDir: /tmp
          env: [{name: REDISCLI_AUTH, value: secret}, {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
---
apiVersion: v1
kind: Service
metadata: {name: redis}
spec: {clusterIP: None, publishNotReadyAddresses: true, selector: {app: redis}, ports: [{port: 6379}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: primary}
data:
  haproxy.cfg: |
    global
      maxconn 100
      nbthread 1
    resolvers cluster
      parse-resolv-conf
      hold valid 1s
    listen primary
      bind :6379
      timeout connect 2s
      timeout client 1h
      timeout server 1h
      timeout check 10s
      option tcp-check
      tcp-check send "AUTH secret\r\nINFO replication\r\nQUIT\r\n"
      tcp-check expect string role:master
      server-template redis 5 "redis.$NAMESPACE.svc.cluster.local":6379 check inter 300ms rise 1 fall 1 resolvers cluster init-addr none on-marked-down shutdown-sessions
  # Adds one number after another to a set, and prints those that were acknowledged, until /tmp/stop exists.
  write.py: |
    import itertools
    import os
    import time
    from redis import Redis, RedisError
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    primary = Redis("primary", password="secret", socket_timeout=20, retry=Retry(NoBackoff(), 0), protocol=2)
    acknowledged, refused = set(), 0
    for number in itertools.takewhile(lambda _: not os.path.exists("/tmp/stop"), itertools.count()):
        try:
            primary.sadd("numbers", number)
            acknowledged.add(number)
            if len(acknowledged) == 100:
                print("writing", flush=True)
        except RedisError:
            refused += 1
        time.sleep(0.01)
    try:
        stored = {int(number) for number in primary.smembers("numbers")}
    except RedisError:
        stored = set()
    print(f"acknowledged={len(acknowledged)} refused={refused} lost={len(acknowledged - stored)}")
---
apiVersion: v1
kind: Pod
metadata: {name: primary, labels: {app: primary}}
spec:
  terminationGracePeriodSeconds: 1
  restartPolicy: Never
  volumes: [{name: config, configMap: {name: primary}}]
  containers:
    - name: proxy
      image: localhost/runtimes:test
      command: [haproxy, -db, -f, /config/haproxy.cfg]
      env: [{name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]
      volumeMounts: [{name: config, mountPath: /config}]
    - name: writer
      image: localhost/runtimes:test
      command: [python3, /config/write.py]
      volumeMounts: [{name: config, mountPath: /config}]
---
apiVersion: v1
kind: Service
metadata: {name: primary}
spec: {publishNotReadyAddresses: true, selector: {app: primary}, ports: [{port: 6379}]}
