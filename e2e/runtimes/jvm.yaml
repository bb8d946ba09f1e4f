# A JVM whose start is CPU work, as a framework's is: it compiles its source, loads thousands of classes, and then serves.
apiVersion: v1
kind: ConfigMap
metadata: {name: jvm}
data:
  Server.java: |
    import com.sun.net.httpserver.HttpServer;
    import java.lang.module.ModuleFinder;
    import java.net.InetSocketAddress;
    import java.util.List;

    public class Server {
        public static void main(String[] arguments) throws Exception {
            int methods = 0;
            for (String module : List.of("java.base", "java.xml", "java.sql", "java.management", "java.net.http")) {
                for (String file : ModuleFinder.ofSystem().find(module).get().open().list().toList()) {
                    if (file.endsWith(".class") && !file.equals("module-info.class")) {
                        String name = file.substring(0, file.length() - 6).replace('/', '.');
                        methods += Class.forName(name, false, ClassLoader.getSystemClassLoader()).getDeclaredMethods().length;
                    }
                }
            }
            HttpServer server = HttpServer.create(new InetSocketAddress(8080), 0);
            server.createContext("/", exchange -> {
                exchange.sendResponseHeaders(200, -1);
                exchange.close();
            });
            server.start();
            System.out.println("listening, with " + methods + " methods scanned");
        }
    }
---
apiVersion: v1
kind: Pod
metadata:
  name: jvm
  labels: {app: web}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: app
      image: localhost/runtimes:test
      command: [/usr/lib/jvm/default-java/bin/java, -XX:+UseSerialGC, /app/Server.java]
      resources:
        requests: {cpu: 100m}
        limits: {cpu: 200m, memory: 512Mi}
      readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
      volumeMounts: [{name: app, mountPath: /app}]
  volumes: [{name: app, configMap: {name: jvm}}]
