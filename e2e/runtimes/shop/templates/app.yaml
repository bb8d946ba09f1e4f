apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    {{- include "shop.pod" (list . "web" `
command: [gunicorn, shop.wsgi]
ports: [{name: http, containerPort: 8000}]
readinessProbe: {httpGet: {port: http, path: /}, periodSeconds: 2, timeoutSeconds: 3}`) | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: http}]
---
# Helm applies this before web, which is the hard order.
apiVersion: apps/v1
kind: Deployment
metadata: {name: jobs}
spec:
  selector: {matchLabels: {app: worker}}
  template:
    {{- include "shop.pod" (list . "worker" "command: [celery, -A, shop.tasks, worker, --concurrency=1]") | nindent 4 }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: "0 3 1 1 *"
  jobTemplate:
    spec:
      template:
        {{- include "shop.pod" (list . "report" "command: [python3, manage.py, report]") | nindent 8 }}
---
# The policy selects it, and it has the new release. But it must end before Helm changes web.
apiVersion: batch/v1
kind: Job
metadata:
  name: backup
  annotations: {helm.sh/hook: pre-upgrade}
spec:
  template:
    {{- include "shop.pod" (list . "backup" "command: [sh, -c, /usr/lib/postgresql/*/bin/pg_dump -h postgres -U postgres | wc -l]") | nindent 4 }}
