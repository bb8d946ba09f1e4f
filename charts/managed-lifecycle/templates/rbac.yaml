{{- $name := include "managed-lifecycle.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "managed-lifecycle.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "managed-lifecycle.labels" . | nindent 4 }}
rules:
  - {apiGroups: [managed-lifecycle.dev], resources: [managedlifecycles, clustermanagedlifecycles], verbs: [get, list, watch]}
  - {apiGroups: [managed-lifecycle.dev], resources: [managedlifecycles/status, clustermanagedlifecycles/status], verbs: [patch]}
  - {apiGroups: [managed-lifecycle.dev], resources: [lifecyclereports], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [managed-lifecycle.dev], resources: [lifecyclereports/status], verbs: [patch]}
  - {apiGroups: [managed-lifecycle.dev], resources: [migrationrecords], verbs: [get, create, patch]}
  - {apiGroups: [managed-lifecycle.dev], resources: [migrationguards], verbs: [get, list, watch, create, patch, delete]}
  # The operator needs patch to remove its scheduling gate, to fail a Job's Pod whose sidecar cannot start, to
  # pause liveness probes, and to mark busy Pods.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch]}
  # To fail a gated Pod whose wait can never end. It has no node, so no kubelet would do that.
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [limitranges], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [replicasets, controllerrevisions], verbs: [get, list]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
  {{- if .Values.jobs.enabled }}
  - {apiGroups: [batch], resources: [jobs], verbs: [create, patch]}
  # A migration's Pod gets the image pull Secrets of its service account.
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
  {{- end }}
  {{- if .Values.rollouts.enabled }}
  - {apiGroups: [apps], resources: [deployments], verbs: [patch]}
  {{- end }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get, list, watch, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    resourceNames: {{ include "managed-lifecycle.guardBindings" . }}
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "managed-lifecycle.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "managed-lifecycle.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-tls]
    verbs: [get, list, watch{{ if not .Values.certManager.enabled }}, create, patch, update{{ end }}]
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, create, patch, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "managed-lifecycle.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}]
{{- if .Values.rbac.aggregate }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-edit
  labels:
    {{- include "managed-lifecycle.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [managed-lifecycle.dev], resources: [managedlifecycles], verbs: [create, update, patch, delete, deletecollection]}
  # For `kubectl lifecycle rerun`, which sets an annotation. This gives no right to a report's status.
  - {apiGroups: [managed-lifecycle.dev], resources: [lifecyclereports], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels:
    {{- include "managed-lifecycle.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [managed-lifecycle.dev]
    resources: [managedlifecycles, clustermanagedlifecycles, lifecyclereports, migrationrecords, migrationguards]
    verbs: [get, list, watch]
{{- end }}
