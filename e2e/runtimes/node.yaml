# A Node.js server as PID 1. /slow/0.3 takes 0.3 s.
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  server.js: |
    const server = require("node:http").createServer((request, response) => {
      setTimeout(() => response.end("hello\n"), 1000 * request.url.split("/").pop());
    });
    // The recipe begins.
    server.prependListener("request", (request, response) => {
      if (require("node:fs").existsSync("/.managed-lifecycle/state/stopping")) {
        response.setHeader("Connection", "close");
      }
    });
    process.on("SIGTERM", () => server.close());
    // The recipe ends.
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
