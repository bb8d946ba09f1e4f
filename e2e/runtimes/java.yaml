# The JDK's own HTTP server, which exits at SIGTERM. /slow/0.3 takes 0.3 s, and /chunked has no length.
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  Server.java: |
    import com.sun.net.httpserver.HttpServer;
    import java.net.InetSocketAddress;
    import java.util.concurrent.Executors;
    import java.util.concurrent.locks.LockSupport;

    public class Server {
        public static void main(String[] arguments) throws Exception {
            HttpServer server = HttpServer.create(new InetSocketAddress(8080), 0);
            server.setExecutor(Executors.newCachedThreadPool());
            server.createContext("/", exchange -> {
                String path = exchange.getRequestURI().getPath();
                exchange.getRequestBody().readAllBytes();
                if (path.startsWith("/slow/")) {
                    LockSupport.parkNanos((long) (1e9 * Double.parseDouble(path.substring(6))));
                }
                exchange.sendResponseHeaders(200, path.equals("/chunked") ? 0 : 6);
                exchange.getResponseBody().write("hello\n".getBytes());
                exchange.close();
            });
            server.start();
        }
    }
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
          command: [/usr/lib/jvm/default-java/bin/java, -XX:+UseSerialGC, -XX:TieredStopAtLevel=1, Server.java]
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
