# Clients of grpc.yaml that never retry. Each prints its totals as `verify`'s client does.
apiVersion: v1
kind: ConfigMap
metadata: {name: clients}
data:
  client.py: |
    import json, sys, threading, time
    import grpc

    totals, lock = {"sent": 0, "failed": 0}, threading.Lock()

    def call_for_ever():
        # Each has a connection of its own.
        channel = grpc.insecure_channel("web:80", [("grpc.enable_retries", 0), ("grpc.use_local_subchannel_pool", 1)])
        while True:
            try:
                if sys.argv[1] == "Unary":
                    is_right = channel.unary_unary("/echo.Echo/Unary")(b"a", timeout=20) == b"a"
                else:
                    is_right = list(channel.unary_stream("/echo.Echo/Stream")(b"a", timeout=20)) == [b"a"] * 10
            except grpc.RpcError as error:
                print(error.code(), error.details(), flush=True)
                is_right = False
            with lock:
                totals["sent"] += 1
                totals["failed"] += not is_right
            time.sleep(0.03)

    for _ in range(8):
        threading.Thread(target=call_for_ever, daemon=True).start()
    while True:
        print(json.dumps({"keptAlive": totals}), flush=True)
        time.sleep(1)
  h2load.py: |
    import json, re, subprocess

    totals = {"sent": 0, "failed": 0}
    open("/tmp/empty", "wb").write(bytes(5))
    # h2load does not connect again after a GOAWAY, and counts the requests that it has then not sent as failed. So each run
    # sends all its requests at once, and they take 3 s.
    while True:
        output = subprocess.run(
            ["h2load", "-n32", "-c4", "-m8", "-Hcontent-type:application/grpc", "-Hte:trailers", "-d/tmp/empty", "http://web/echo.Echo/Stream"],
            capture_output=True, text=True,
        ).stdout
        totals["sent"] += 32
        totals["failed"] += 32 - int(re.search(r"(\d+) succeeded", output)[1])
        print(json.dumps({"keptAlive": totals}), flush=True)
---
apiVersion: v1
kind: Pod
metadata: {name: unary, labels: {role: client}}
spec:
  terminationGracePeriodSeconds: 1
  volumes: [{name: app, configMap: {name: clients}}]
  containers:
    - {name: client, image: localhost/runtimes:test, command: [python3, /app/client.py, Unary], volumeMounts: [{name: app, mountPath: /app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: stream, labels: {role: client}}
spec:
  terminationGracePeriodSeconds: 1
  volumes: [{name: app, configMap: {name: clients}}]
  containers:
    - {name: client, image: localhost/runtimes:test, command: [python3, /app/client.py, Stream], volumeMounts: [{name: app, mountPath: /app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: h2load, labels: {role: client}}
spec:
  terminationGracePeriodSeconds: 1
  volumes: [{name: app, configMap: {name: clients}}]
  containers:
    - {name: client, image: localhost/runtimes:test, command: [python3, /app/h2load.py], volumeMounts: [{name: app, mountPath: /app}]}
