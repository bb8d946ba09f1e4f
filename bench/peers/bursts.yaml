# Sends 250 POSTs at once, about every 2 s. That is when the app closes the idle connections that the proxy has kept.
apiVersion: v1
kind: ConfigMap
metadata: {name: clients}
data:
  bursts.js: |
    const http = require("node:http");
    const agent = new http.Agent({keepAlive: true});
    const totals = {sent: 0, failed: 0};
    const count = (hasFailed) => Object.assign(totals, {sent: totals.sent + 1, failed: totals.failed + hasFailed});

    function burst() {
      for (let number = 0; number < 250; number++) {
        http.request("http://proxy/slow/0.05", {method: "POST", agent}, (response) => count(response.resume().statusCode !== 200))
          .on("error", () => count(true))
          .end("x");
      }
      console.log(JSON.stringify({keptAlive: totals}));
      setTimeout(burst, 1950 + 300 * Math.random());
    }
    burst();
---
apiVersion: v1
kind: Pod
metadata: {name: bursts, labels: {role: client}}
spec:
  terminationGracePeriodSeconds: 1
  volumes: [{name: app, configMap: {name: clients}}]
  containers:
    - {name: client, image: localhost/runtimes:test, command: [node, /app/bursts.js], volumeMounts: [{name: app, mountPath: /app}]}
