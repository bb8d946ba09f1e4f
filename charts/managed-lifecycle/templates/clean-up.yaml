{{- /* A hook that runs `lifecycle-operator clean-up`. It takes the context, the end of its name, its time and the parts. */}}
{{- define "managed-lifecycle.cleanUp" }}
{{- $name := printf "%s-%s" (include "managed-lifecycle.name" (index . 0)) (index . 1) }}
{{- $hook := dict "helm.sh/hook" (index . 2) "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $parts := index . 3 }}
{{- $isUninstall := eq (index . 2) "post-delete" }}
{{- with index . 0 }}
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
  - {apiGroups: [apps], resources: [deployments], resourceNames: [{{ include "managed-lifecycle.name" . }}], verbs: [get]}
  {{- if has "gates" $parts }}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  {{- end }}
  {{- if has "evictions" $parts }}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [get]}
  {{- end }}
  {{- if has "boosts" $parts }}
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]}
  {{- end }}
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
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  backoffLimit: 3
  # `helm template | kubectl apply` creates this Job too. It must then do nothing, and be gone before the next upgrade.
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      {{- include "managed-lifecycle.podMetadata" (list . (dict "app.kubernetes.io/name" $name)) | nindent 6 }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "managed-lifecycle.placement" . | nindent 6 }}
      containers:
        - name: clean-up
          {{- include "managed-lifecycle.container" . | nindent 10 }}
          args: [clean-up, {{ join ", " $parts }}, --log-format={{ .Values.log.format }}{{ if $isUninstall }}, --unless-installed={{ include "managed-lifecycle.name" . }}{{ end }}]
{{- end }}
{{- end }}

{{- /* This runs after the release is deleted. Before that, the webhook could gate new Pods that the Job would miss. */}}
{{- $parts := list "busy" }}
{{- if .Values.uninstall.releaseGates }}{{ $parts = append $parts "gates" }}{{ end }}
{{- if (.Values.evictions).enabled }}{{ $parts = append $parts "evictions" }}{{ end }}
{{- if (.Values.boost).enabled }}{{ $parts = append $parts "boosts" }}{{ end }}
{{- include "managed-lifecycle.cleanUp" (list . "uninstall" "post-delete" $parts) }}

{{- /* This runs when boosts are turned off, once the operator has lost the right to begin another. */}}
{{- if and .Release.IsUpgrade (not (.Values.boost).enabled) }}
{{- if lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (printf "%s-boost" (include "managed-lifecycle.name" .)) }}
{{- include "managed-lifecycle.cleanUp" (list . "end-boosts" "post-upgrade" (list "boosts")) }}
{{- end }}
{{- end }}
