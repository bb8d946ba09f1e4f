# Clients of websockets.yaml that connect again whenever they are closed. A wrong echo has failed, and so has any code but 1012.
apiVersion: v1
kind: ConfigMap
metadata: {name: clients}
data:
  client.py: |
    import asyncio, json, os
    from websockets.asyncio.client import connect
    from websockets.exceptions import ConnectionClosed

    totals = {"sent": 0, "failed": 0}

    async def client():
        async for connection in connect("ws://web/", compression=None):
            print("connected", flush=True)
            try:
                while True:
                    message = os.urandom(40_000)
                    await connection.send(message)
                    is_right = await connection.recv() == message
                    totals["sent"] += 1
                    totals["failed"] += not is_right
                    await asyncio.sleep(0.1)
            except ConnectionClosed as closed:
                code = closed.rcvd.code if closed.rcvd else 1006
                print("closed with", code, flush=True)
                totals["failed"] += code != 1012

    async def main():
        clients = asyncio.gather(*(client() for _ in range(20)))
        while not clients.done():
            print(json.dumps({"keptAlive": totals}), flush=True)
            await asyncio.sleep(1)

    asyncio.run(main())
---
apiVersion: v1
kind: Pod
metadata: {name: client, labels: {role: client}}
spec:
  terminationGracePeriodSeconds: 1
  volumes: [{name: app, configMap: {name: clients}}]
  containers:
    - {name: client, image: localhost/runtimes:test, command: [python3, /app/client.py], volumeMounts: [{name: app, mountPath: /app}]}
