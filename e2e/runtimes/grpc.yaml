# A gRPC server with no signal handler. It echoes, has a stream of 3 s, and answers health checks.
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  server.py: |
    import time
    from concurrent.futures import ThreadPoolExecutor
    import grpc

    def unary(request, context):
        time.sleep(0.02)
        return request

    def stream(request, context):
        for _ in range(10):
            time.sleep(0.3)
            yield request

    def serving(request, context):
        time.sleep(0.1)
        return b"\x08\x01"

    server = grpc.server(ThreadPoolExecutor(64), handlers=[
        grpc.method_handlers_generic_handler("echo.Echo", {
            "Unary": grpc.unary_unary_rpc_method_handler(unary),
            "Stream": grpc.unary_stream_rpc_method_handler(stream),
        }),
        grpc.method_handlers_generic_handler("grpc.health.v1.Health", {"Check": grpc.unary_unary_rpc_method_handler(serving)}),
    ])
    server.add_insecure_port("0.0.0.0:8080")
    server.start()
    server.wait_for_termination()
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
      shareProcessNamespace: true
      volumes: [{name: app, configMap: {name: web}}]
      containers:
        - name: web
          image: localhost/runtimes:test
          command: [python3, server.py]
          workingDir: /app
          volumeMounts: [{name: app, mountPath: /app}]
          ports: [{name: grpc, containerPort: 8080}]
          readinessProbe: {grpc: {port: 8080}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 10}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{name: grpc, port: 80, targetPort: grpc}]
