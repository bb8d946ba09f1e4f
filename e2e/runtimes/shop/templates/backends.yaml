{{- $postgres := `PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
initdb -D /tmp/data -U postgres --no-sync --no-locale && echo 'host all all all trust' >>/tmp/data/pg_hba.conf
echo 'CREATE TABLE starts (role text, release text, is_behind bool)' | postgres --single -D /tmp/data postgres
exec postgres -D /tmp/data -k /tmp -h '*' -F -c jit=off` }}
{{- range list (list "postgres" 5432 $postgres) (list "redis" 6379 "exec redis-server --protected-mode no --save ''") }}
{{- $name := index . 0 }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}}
spec:
  selector: {app: {{ $name }}}
  ports: [{port: {{ index . 1 }}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ $name }}}
spec:
  serviceName: {{ $name }}
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata:
      # As the labels that a chart gives all its Pods do, these make the policy select it, with a version of its own.
      labels: {app: {{ $name }}, example.com/schema: shop, app.kubernetes.io/version: "16.4", managed-lifecycle.dev/requires-policy: shop}
    spec:
      securityContext: {runAsUser: 65534, runAsGroup: 65534}
      containers:
        - name: {{ $name }}
          image: localhost/runtimes:test
          command: [sh, -c, {{ index . 2 | quote }}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: {{ $name }}}
spec:
  podSelector: {matchLabels: {app: {{ $name }}}}
  ingress:
    - from: [{podSelector: {matchExpressions: [{key: app, operator: In, values: [web, worker, report, backup]}]}}]
{{- end }}
