{{- if .Values.certManager.enabled }}
{{- $name := include "managed-lifecycle.name" . }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "managed-lifecycle.metadata" . | nindent 2 }}
spec:
  secretName: {{ $name }}-tls
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA}
  issuerRef: {{ .Values.certManager.issuerRef | default (dict "kind" "Issuer" "name" $name) | toJson }}
{{- if not .Values.certManager.issuerRef }}
---
# This CA signs the serving certificate, so that renewing the certificate does not change the caBundle.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "managed-lifecycle.metadata" . | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "managed-lifecycle.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "managed-lifecycle.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
