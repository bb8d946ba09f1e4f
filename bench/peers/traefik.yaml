# Traefik as the ingress controller of its own namespace, in front of the Service web.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: proxy}
rules:
  - {apiGroups: ["", discovery.k8s.io, networking.k8s.io], resources: [services, secrets, endpointslices, ingresses], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: proxy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: proxy}
subjects: [{kind: ServiceAccount, name: default}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  rules:
    - http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: proxy, labels: {app: proxy}}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: proxy
      image: localhost/relay-bench:test
      command:
        - /traefik
        - --entrypoints.web.address=:8080
        - --entrypoints.secure.address=:8443
        - --entrypoints.secure.http.tls=true
        - --providers.kubernetesingress.namespaces=$(NAMESPACE)
        - --providers.kubernetesingress.disableClusterScopeResources=true
        - --global.checknewversion=false
      env: [{name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]
      readinessProbe: {httpGet: {port: 8080}, periodSeconds: 2, failureThreshold: 100}
---
apiVersion: v1
kind: Service
metadata: {name: proxy}
spec:
  selector: {app: proxy}
  ports: [{name: http, port: 80, targetPort: 8080}, {name: https, port: 443, targetPort: 8443}]
