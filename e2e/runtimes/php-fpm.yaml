# php-fpm behind nginx in one Pod. /slow/0.3 takes 0.3 s.
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data:
  nginx.conf: |
    daemon off;
    pid /tmp/nginx.pid;
    error_log stderr;
    events {}
    http {
      access_log off;
      server {
        listen 8080;
        # The recipe begins.
        error_page 418 = @stopping;
        if (-f /.managed-lifecycle/state/stopping) {
          return 418;
        }
        location @stopping {
          keepalive_timeout 0;
          fastcgi_pass 127.0.0.1:9000;
          fastcgi_param SCRIPT_FILENAME /app/index.php;
          fastcgi_param REQUEST_METHOD $request_method;
          fastcgi_param REQUEST_URI $request_uri;
        }
        # The recipe ends.
        location / {
          fastcgi_pass 127.0.0.1:9000;
          fastcgi_param SCRIPT_FILENAME /app/index.php;
          fastcgi_param REQUEST_METHOD $request_method;
          fastcgi_param REQUEST_URI $request_uri;
        }
      }
    }
  php-fpm.conf: |
    [global]
    error_log = /proc/self/fd/2
    [www]
    user = nobody
    listen = 127.0.0.1:9000
    pm = static
    pm.max_children = 40
  index.php: |
    <?php
    usleep((int) ((float) basename($_SERVER['REQUEST_URI']) * 1000000));
    echo "hello\n";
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
        - name: nginx
          image: localhost/runtimes:test
          command: [nginx, -e, stderr, -c, /app/nginx.conf]
          workingDir: /app
          volumeMounts: [{name: app, mountPath: /app}]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {port: http, path: /}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 10}
        - name: php
          image: localhost/runtimes:test
          command: [php-fpm, -n, -F, -y, /app/php-fpm.conf]
          workingDir: /app
          volumeMounts: [{name: app, mountPath: /app}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: http}]
