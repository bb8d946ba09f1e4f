# Five workloads for `kubectl lifecycle audit`. Four have a common mistake. They run in the cluster of `make up`.
apiVersion: apps/v1
kind: Deployment
metadata: {name: storefront}
spec:
  replicas: 2
  selector: {matchLabels: {app: storefront}}
  template:
    metadata: {labels: {app: storefront}}
    spec:
      terminationGracePeriodSeconds: 5
      containers:
        - name: web
          image: localhost/busybox:test
          command: [httpd, -f, -p, "8080"]
          env: [{name: DATABASE_PASSWORD, value: correct-horse}]
          ports: [{name: http, containerPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: storefront}
spec: {selector: {app: storefront}, ports: [{port: 80, targetPort: http}]}
---
# It needs a minute to start, and its liveness probe allows it three seconds.
apiVersion: apps/v1
kind: Deployment
metadata: {name: search}
spec:
  selector: {matchLabels: {app: search}}
  template:
    metadata: {labels: {app: search}}
    spec:
      terminationGracePeriodSeconds: 2
      containers:
        - name: search
          image: localhost/busybox:test
          command: [sh, -c, sleep 60; exec httpd -f -p 8080]
          livenessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mailer}
spec:
  selector: {matchLabels: {app: mailer}}
  template:
    metadata: {labels: {app: mailer}}
    spec:
      terminationGracePeriodSeconds: 5
      containers:
        - name: worker
          image: localhost/busybox:test
          command: [sleep, infinity]
          lifecycle: {preStop: {exec: {command: [sh, -c, touch /tmp/stop; sleep 10]}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ledger}
spec:
  serviceName: ledger
  selector: {matchLabels: {app: ledger}}
  template:
    metadata: {labels: {app: ledger}}
    spec:
      terminationGracePeriodSeconds: 5
      containers:
        - name: ledger
          image: localhost/busybox:test
          command: [sh, -c, sleep 12; exec httpd -f -p 8080]
          startupProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, failureThreshold: 16}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ledger}
spec: {minAvailable: 1, selector: {matchLabels: {app: ledger}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout}
spec:
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec:
      terminationGracePeriodSeconds: 15
      shareProcessNamespace: true
      containers:
        - name: checkout
          image: localhost/busybox:test
          command: [sh, -c, sleep 4; exec httpd -f -p 8080]
          ports: [{name: http, containerPort: 8080}]
          startupProbe: {tcpSocket: {port: http}, periodSeconds: 1, failureThreshold: 60}
          readinessProbe: {tcpSocket: {port: http}}
          lifecycle: {preStop: {sleep: {seconds: 5}}}
