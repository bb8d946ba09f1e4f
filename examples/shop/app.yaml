# One release of the app. All three workloads have the same image.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web, example.com/schema: shop, managed-lifecycle.dev/requires-policy: shop}
    spec:
      containers:
        - name: web
          image: shop:1
          command: [gunicorn, shop.wsgi]
          envFrom: [{secretRef: {name: shop}}]
          ports: [{name: http, containerPort: 8000}]
          readinessProbe: {httpGet: {port: http, path: /}, periodSeconds: 3, timeoutSeconds: 3}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  replicas: 1
  selector: {matchLabels: {app: worker}}
  template:
    metadata:
      labels: {app: worker, example.com/schema: shop, managed-lifecycle.dev/requires-policy: shop}
    spec:
      containers:
        - name: worker
          image: shop:1
          command: [celery, -A, shop.tasks, worker, --concurrency=1]
          envFrom: [{secretRef: {name: shop}}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Replace   # a run that still waits for a failed release must not block the next one
  jobTemplate:
    spec:
      template:
        metadata:
          labels: {app: report, example.com/schema: shop, managed-lifecycle.dev/requires-policy: shop}
        spec:
          restartPolicy: Never
          containers:
            - name: report
              image: shop:1
              command: [python3, manage.py, report]
              envFrom: [{secretRef: {name: shop}}]
