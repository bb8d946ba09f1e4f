{{- /* Three entries that never overlap, so that a Pod costs one call. The caBundle is left to the operator or
cert-manager: a rendered one would differ each time, and a placeholder would show as drift for ever. */}}
{{- $name := include "managed-lifecycle.name" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "managed-lifecycle.labels" . | nindent 4 }}
  annotations:
    # Prevents AKS from editing the selectors, which already exclude kube-system.
    admissions.enforcer/disabled: "true"
    {{- if .Values.certManager.enabled }}
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
    {{- end }}
webhooks:
{{- range list
  (dict "name" "pods" "onFailure" "Ignore" "required" "NotIn" "requires" "DoesNotExist")
  (dict "name" "requires" "onFailure" "Fail" "required" "NotIn" "requires" "Exists")
  (dict "name" "required" "onFailure" "Fail" "required" "In") }}
  - name: {{ .name }}.managed-lifecycle.dev
    failurePolicy: {{ .onFailure }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, {{ $.Release.Namespace | quote }}]}
        - {key: managed-lifecycle.dev/required, operator: {{ .required }}, values: ["true"]}
    {{- with .requires }}
    objectSelector:
      matchExpressions:
        - {key: managed-lifecycle.dev/requires, operator: {{ . }}}
    {{- end }}
    {{- if eq .onFailure "Fail" }}
    matchConditions:
      - name: not-a-mirror-pod
        expression: "!has(object.metadata.annotations) || !('kubernetes.io/config.mirror' in object.metadata.annotations)"
    {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
    clientConfig:
      service: {namespace: {{ $.Release.Namespace | quote }}, name: {{ $name }}, path: /mutate, port: 443}
    admissionReviewVersions: [v1]
    sideEffects: None
    reinvocationPolicy: IfNeeded
    timeoutSeconds: {{ $.Values.webhook.timeoutSeconds }}
{{- end }}
