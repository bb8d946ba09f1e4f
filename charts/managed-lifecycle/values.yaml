# One image holds the operator and the agent. `make install IMAGE=...` builds and pushes it, and sets these.
image:
  repository: managed-lifecycle
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# For the operator's own Pods, as [{name: ...}].
imagePullSecrets: []

replicas: 2
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 320Mi}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
podDisruptionBudget:
  enabled: true
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
# For clusters whose API server can't reach Pod addresses, such as EKS with a custom CNI. Change webhook.port with it.
hostNetwork: false

log:
  # A level, or a tracing filter such as "info,managed_lifecycle=debug".
  level: info
  # json or text.
  format: json

webhook:
  # The port that private GKE clusters let the API server reach.
  port: 10250
  timeoutSeconds: 5
metrics:
  port: 8080

certificates:
  # The operator's own CA and serving certificate. Each is replaced after two thirds of its life.
  caLifetimeSeconds: 31536000
  lifetimeSeconds: 2592000
certManager:
  # Let cert-manager issue the certificate and fill the caBundle instead.
  enabled: false
  # Default: a CA that the chart sets up. Or {kind: ClusterIssuer, name: ...}, for an issuer that provides ca.crt.
  issuerRef: {}

# The init container that brings the agent into users' Pods.
agent:
  # A full image reference. Default: the operator's image.
  image: ""
  imagePullPolicy: IfNotPresent
  # Names added to those Pods. The Secrets must exist in each Pod's namespace.
  imagePullSecrets: []
  # On OpenShift, set runAsUser and runAsGroup to null.
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
  # Init containers that restore a backup, and stay ahead of the agent's.
  restoreHelpers: [restore-wait, restic-wait]
  # Mesh proxies. As native sidecars they stay ahead of the agent; as ordinary containers, patterns give them only the sleep.
  meshProxies: [istio-proxy, linkerd-proxy]
  # Init containers that redirect traffic to a proxy. Waits never stand between one and its proxy.
  meshRedirects: [istio-init, linkerd-init]
  # Init containers which show that a CNI plugin does the redirecting.
  meshValidators: [istio-validation, linkerd-network-validator]

jobs:
  # Off: the operator has no right to create Jobs, and OncePerRevision steps run as init containers.
  enabled: true
rollouts:
  # Off: the operator has no right to restart Deployments.
  enabled: true

crds:
  # Off where they are applied apart from the chart. An uninstall always keeps them.
  enabled: true
rbac:
  # Let a namespace's admins and editors write its policies, and its viewers read policies and reports.
  aggregate: true
uninstall:
  # Run a Job after an uninstall that removes our scheduling gate from every Pod.
  releaseGates: true

networkPolicy:
  enabled: false
  # Who may call the webhook and read metrics, as NetworkPolicy peers. Empty: anyone.
  webhookFrom: []
  metricsFrom: []
  # The ports of the API server, the only egress.
  apiServerPorts: [443, 6443]

dashboard:
  # A ConfigMap for Grafana's dashboard sidecar.
  enabled: false
  # Default: the release's namespace.
  namespace: ""
  labels:
    grafana_dashboard: "1"
# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
