{{- $name := include "managed-lifecycle.name" . }}
{{- $labels := include "managed-lifecycle.labels" . | fromYaml }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Values.dashboard.namespace | default .Release.Namespace | quote }}
  labels:
    {{- merge dict .Values.dashboard.labels $labels | toYaml | nindent 4 }}
data:
  managed-lifecycle.json: |
    {{- .Files.Get "dashboards/managed-lifecycle.json" | trim | nindent 4 }}
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge dict .Values.serviceMonitor.labels $labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "managed-lifecycle.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval | quote }}
      # The namespace label is the workload's namespace. Prometheus must not replace it with the operator's.
      honorLabels: true
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge dict .Values.alerts.labels $labels | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "alerts/rules.yaml" | trim | nindent 2 }}
{{- end }}
