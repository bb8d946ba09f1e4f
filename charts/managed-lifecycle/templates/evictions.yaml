{{- if (.Values.evictions).enabled }}
{{- $name := include "managed-lifecycle.name" . }}
apiVersion: admissionregistration.k8s.io/v1
{{- /* It is a mutating one, so that it can give a busy Pod its whole grace period. */}}
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}-evictions
  labels:
    {{- include "managed-lifecycle.labels" . | nindent 4 }}
  annotations:
    admissions.enforcer/disabled: "true"
    {{- if .Values.certManager.enabled }}
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
    {{- end }}
webhooks:
  - name: evictions.managed-lifecycle.dev
    failurePolicy: Ignore
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ .Release.Namespace | quote }}]}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction], scope: Namespaced}
    clientConfig:
      {{- /* The operator sets a random path, so that nobody but the API server can have a Pod replaced. */}}
      service: {namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}, port: 443}
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-evictions
  labels:
    {{- include "managed-lifecycle.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  # To start a replacement, and to remove one that is not needed after all.
  - {apiGroups: [""], resources: [pods], verbs: [create, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $name }}-evictions]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-evictions
  labels:
    {{- include "managed-lifecycle.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-evictions}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}]
{{- end }}
