{{- $operator := include "managed-lifecycle.name" . }}
{{- $role := printf "%s-boost" $operator }}
{{- $when := "" }}
{{- if (.Values.boost).enabled }}
{{- $when = "post-delete" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels:
    {{- include "managed-lifecycle.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels:
    {{- include "managed-lifecycle.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects: [{kind: ServiceAccount, name: {{ $operator }}, namespace: {{ .Release.Namespace | quote }}}]
{{- else if .Release.IsUpgrade }}
{{- if lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" $role }}
{{- $when = "post-upgrade" }}
{{- end }}
{{- end }}
{{- /* This Job ends the boosts that are under way. It runs once the operator has lost the right to begin another. */}}
{{- if $when }}
{{- $name := printf "%s-end-boosts" $operator }}
{{- $hook := dict "helm.sh/hook" $when "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  annotations: {{ toJson $hook }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  annotations: {{ toJson $hook }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}]
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{ toJson $hook }}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: {{ $name }}}}
  policyTypes: [Egress]
  {{- include "managed-lifecycle.egress" . | nindent 2 }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- /* After the Job that releases gates, which matters more and must not depend on this one. */}}
  annotations: {{ merge (dict "helm.sh/hook-weight" "5") $hook | toJson }}
spec:
  backoffLimit: 3
  template:
    metadata:
      {{- include "managed-lifecycle.podMetadata" (list . (dict "app.kubernetes.io/name" $name)) | nindent 6 }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "managed-lifecycle.placement" . | nindent 6 }}
      containers:
        - name: end-boosts
          {{- include "managed-lifecycle.container" . | nindent 10 }}
          args: [end-boosts, --log-format={{ .Values.log.format }}]
{{- end }}
