{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "managed-lifecycle.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "managed-lifecycle.selectorLabels" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- range $port, $peers := dict "webhook" .webhookFrom "metrics" .metricsFrom }}
    - ports: [{port: {{ $port }}}]
      {{- with $peers }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
  {{- include "managed-lifecycle.egress" $ | nindent 2 }}
    # To ask Pods whether they are busy.
    - to: [{namespaceSelector: {}}]
      ports:
        {{- range .busyPorts }}
        - port: {{ . }}
        {{- else }}
        - protocol: TCP
        {{- end }}
{{- end }}
{{- end }}
