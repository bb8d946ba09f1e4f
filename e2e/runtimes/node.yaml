# A Node.js server with no signal handler, which dies at SIGTERM. /slow/0.3 takes 0.3 s, and /chunked comes in two parts.
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  server.js: |
    const server = require("node:http").createServer((request, response) => {
      request.resume().on("end", () => {
        if (request.url === "/chunked") response.write("first\n");
        setTimeout(() => response.end("hello\n"), 1000 * request.url.split("/").pop() || 0);
      });
    });
    server.keepAliveTimeout = Number(process.env.KEEP_ALIVE_MS ?? server.keepAliveTimeout);
    server.listen(8080);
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
      # As PID 1 it would ignore SIGTERM, and each stop would take the whole grace period.
      shareProcessNamespace: true
      volumes: [{name: app, configMap: {name: web}}]
      containers:
        - name: web
          image: localhost/runtimes:test
          command: [node, server.js]
          workingDir: /app
          volumeMounts: [{name: app, mountPath: /app}]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {port: http, path: /}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 10}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: http}]
