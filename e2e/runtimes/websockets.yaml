# A WebSocket server, and a client that connects again whenever its connection is closed.
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  server.py: |
    import asyncio, os, random, signal
    from websockets.asyncio.server import serve

    # The recipe begins.
    async def close_when_stopping(connection):
        while not os.path.exists("/.managed-lifecycle/state/stopping"):
            await asyncio.sleep(1)
        await asyncio.sleep(random.uniform(0, 10))  # so that the clients do not all come back at once
        await connection.close(1012, "service restart")
    # The recipe ends.

    async def echo(connection):
        closer = asyncio.create_task(close_when_stopping(connection))
        try:
            async for message in connection:
                await connection.send(message)
        finally:
            closer.cancel()

    async def main():
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
        async with serve(echo, port=8080) as server:
            await server.serve_forever()

    asyncio.run(main())
  client.py: |
    import asyncio
    from websockets.asyncio.client import connect

    async def client():
        async for connection in connect("ws://web/"):
            print("connected", flush=True)
            await connection.wait_closed()
            print("closed with", connection.close_code, flush=True)

    async def main():
        await asyncio.gather(*(client() for _ in range(20)))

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
  ports: [{port: 80, targetPort: http}]
---
apiVersion: v1
kind: Pod
metadata: {name: client}
spec:
  terminationGracePeriodSeconds: 1
  volumes: [{name: app, configMap: {name: web}}]
  containers:
    - {name: client, image: localhost/runtimes:test, command: [python3, /app/client.py], volumeMounts: [{name: app, mountPath: /app}]}
