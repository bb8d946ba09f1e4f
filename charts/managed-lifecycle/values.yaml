# One image contains the operator and the agent. `make install IMAGE=...` builds and pushes it, and sets these values.
image:
  repository: managed-lifecycle
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# Image pull Secrets for the operator's Pods, as [{name: ...}].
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
# Enable this if the API server cannot connect to Pod IPs, as on EKS with a custom CNI. Also change webhook.port.
hostNetwork: false

log:
  # A log level, or a tracing filter such as "info,managed_lifecycle=debug".
  level: info
  # json or text.
  format: json

webhook:
  # In private GKE clusters, the API server is allowed to connect to port 10250 by default.
  port: 10250
  timeoutSeconds: 5
  # Label selectors that narrow the webhook. Pods outside them get no policy and are not reported, unless they have the
  # requires-policy label or their namespace has the fail-closed label.
  namespaceSelector: {}
  objectSelector: {}
  # If true, the operator keeps the webhook narrowed to the namespaces that a policy can reach, so Pods elsewhere cost no
  # call. A new policy then takes effect a moment later, and is Ready once it has.
  onlyNamespacesWithPolicies: false
metrics:
  port: 8080

certificates:
  # The CA and serving certificate that the operator creates. Each is replaced after two thirds of its lifetime.
  caLifetimeSeconds: 31536000
  lifetimeSeconds: 2592000
certManager:
  # If true, cert-manager issues the certificate and sets the caBundle, instead of the operator.
  enabled: false
  # By default, the chart creates a CA. To use another issuer, set {kind: ClusterIssuer, name: ...}.
  # That issuer must provide ca.crt.
  issuerRef: {}

# The init container that installs the agent in your Pods.
agent:
  # A full image reference. Default: the operator's image.
  image: ""
  imagePullPolicy: IfNotPresent
  # If true, the agent is mounted as an image volume, and only Pods with network waits get the init container. Every
  # Linux node must support image volumes.
  imageVolume: false
  # Names of image pull Secrets to add to those Pods. The Secrets must exist in each Pod's namespace.
  imagePullSecrets: []
  # seccompProfile is set only in Pods that already have one. On OpenShift, runAsUser is the app's.
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
  # Names of init containers that restore a backup. They run before the agent's init container.
  restoreHelpers: [restore-wait, restic-wait]
  # Names of service mesh proxies and other injected helpers. A proxy that is a native sidecar starts before the agent's
  # init container. If a proxy is a regular container, a name pattern in a policy gives it only a preStop sleep.
  meshProxies: [istio-proxy, linkerd-proxy, consul-dataplane, kuma-sidecar, envoy-sidecar, daprd, vault-agent]
  # Names of init containers that redirect traffic to a proxy. Waits never run between such a container and its proxy.
  meshRedirects: [istio-init, linkerd-init, kuma-init, consul-connect-inject-init]
  # Names of init containers whose presence shows that a CNI plugin redirects the traffic.
  meshValidators: [istio-validation, linkerd-network-validator, kuma-validation]
  # Runtime classes that do not support subPath on an emptyDir. Their Pods do not get the agent. * is a wildcard.
  unsupportedRuntimeClasses: ["*kata*"]

boost:
  # If true, the operator has permission to resize Pods, which startupBoost in a policy needs.
  enabled: false
jobs:
  # If false, the operator has no permission to create Jobs, and OncePerRevision steps run as init containers.
  enabled: true
rollouts:
  # If false, the operator has no permission to restart Deployments.
  enabled: true
evictions:
  # If true, policies can set termination.eviction: ReplaceFirst and busy.holdEvictionSeconds. This adds a webhook for
  # evictions, and permission to create, evict and delete Pods.
  enabled: false

crds:
  # Set to false if you install the CRDs separately. `helm uninstall` never deletes them.
  enabled: true
rbac:
  # Allow the admin and edit roles to write policies and request reruns in their namespace, and the view role to read
  # policies, reports and records.
  aggregate: true
uninstall:
  # After an uninstall, run a Job that removes the operator's scheduling gate from the Pods that need no migration.
  releaseGates: true

networkPolicy:
  enabled: false
  # The NetworkPolicy peers that may call the webhook and read metrics. An empty list allows all sources.
  webhookFrom: []
  metricsFrom: []
  # The ports of the API server. Egress to addresses that are not a Pod's is allowed only to these ports.
  apiServerPorts: [443, 6443]
  # The ports on which the operator may ask Pods whether they are busy. An empty list allows all TCP ports.
  busyPorts: []

dashboard:
  # Create a ConfigMap for Grafana's dashboard sidecar.
  enabled: false
  # Default: the release's namespace.
  namespace: ""
  labels:
    grafana_dashboard: "1"
# serviceMonitor and alerts need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
