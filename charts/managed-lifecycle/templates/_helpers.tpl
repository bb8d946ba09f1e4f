{{- define "managed-lifecycle.name" -}}
{{- contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "managed-lifecycle.selectorLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "managed-lifecycle.labels" -}}
{{ include "managed-lifecycle.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of a namespaced object that has the release's name. */}}
{{- define "managed-lifecycle.metadata" -}}
name: {{ include "managed-lifecycle.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "managed-lifecycle.labels" . | nindent 2 }}
{{- end }}

{{- define "managed-lifecycle.image" -}}
{{ .Values.image.repository }}:{{ kindIs "float64" .Values.image.tag | ternary (int64 .Values.image.tag) .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* The metadata of the chart's Pods. Takes a list of the chart's context and the Pod's labels. */}}
{{- define "managed-lifecycle.podMetadata" -}}
{{- $values := (first .).Values -}}
{{- /* The operator delays its shutdown in code, so it has no preStop hook that lint could see. */ -}}
{{- $annotations := merge dict ($values.podAnnotations | default dict) (dict "managed-lifecycle.dev/ignore" "no-drain-delay") -}}
{{- dict "labels" (merge (last .) ($values.podLabels | default dict)) "annotations" $annotations | toYaml }}
{{- end }}

{{/* What the operator's Pods and the uninstall Job have in common. */}}
{{- define "managed-lifecycle.placement" -}}
{{- pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" | toYaml }}
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
enableServiceLinks: false
{{- end }}

{{- define "managed-lifecycle.container" -}}
image: {{ include "managed-lifecycle.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [/lifecycle-operator]
{{ pick .Values "resources" "securityContext" | toYaml }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{- define "managed-lifecycle.egress" -}}
egress:
  - ports:
      {{- range .Values.networkPolicy.apiServerPorts }}
      - port: {{ . }}
      {{- end }}
{{- end }}

{{- define "managed-lifecycle.webhookSelectors" -}}
{{ toJson (pick .Values.webhook "namespaceSelector" "objectSelector") }}
{{- end }}

{{/* Continues a selector's matchExpressions with the requirements of another selector. */}}
{{- define "managed-lifecycle.requirements" -}}
{{- range $key, $value := .matchLabels }}
- {{ toJson (dict "key" $key "operator" "In" "values" (list $value)) }}
{{- end }}
{{- range .matchExpressions }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* One requirement on a Pod's labels, in CEL. */}}
{{- define "managed-lifecycle.labelCondition" -}}
{{ if has .operator (list "NotIn" "DoesNotExist") }}!{{ end -}}
(has(object.metadata.labels) && {{ toJson .key }} in object.metadata.labels
{{- if has .operator (list "In" "NotIn") }} && object.metadata.labels[{{ toJson .key }}] in {{ toJson .values }}{{ end }})
{{- end }}

{{/* The names of the bindings of the admission policy that guards migrations, as a JSON array. */}}
{{- define "managed-lifecycle.guardBindings" -}}
{{- $first := printf "%s-migrations" (include "managed-lifecycle.name" .) -}}
{{- $names := list $first -}}
{{- range untilStep 1 5 1 }}{{ $names = append $names (printf "%s-%d" $first .) }}{{ end -}}
{{- toJson $names -}}
{{- end }}
