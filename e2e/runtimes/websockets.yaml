# A WebSocket server that echoes, and dies at SIGTERM.
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  server.py: |
    import asyncio, os, signal
    from websockets.asyncio.server import serve

    async def echo(connection):
        async for message in connection:
            await connection.send(message)

    async def main():
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
        async with serve(echo, port=8080) as server:
            await server.serve_forever()

    asyncio.run(main())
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
        - name: web
          image: localhost/runtimes:test
          command: [python3, server.py]
          workingDir: /app
          volumeMounts: [{name: app, mountPath: /app}]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {tcpSocket: {port: http}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{name: websocket, port: 80, targetPort: http}]
