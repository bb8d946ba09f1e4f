{{- $name := include "managed-lifecycle.name" . }}
{{- $isMissed := `rule.labels.all(test, test.negated != (test.key in object.metadata.?labels.orValue({})
  && (size(test.values) == 0 || object.metadata.labels[test.key] in test.values)))
  && !object.metadata.?annotations[?'managed-lifecycle.dev/policies'].orValue('').contains(rule.policy + '@')` | replace "\n " "" }}
{{- /* The API server evaluates this itself, so it works while the operator does not answer. Its parameter is the
MigrationGuard in the Pod's own namespace: a namespace without one costs no evaluation, and none can affect another. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-migrations
  labels:
    {{- include "managed-lifecycle.labels" . | nindent 4 }}
spec:
  # With Fail, every Pod of the cluster would be refused while the API server does not know the CRD.
  failurePolicy: Ignore
  paramKind: {apiVersion: managed-lifecycle.dev/v1alpha1, kind: MigrationGuard}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
    objectSelector:
      matchExpressions:
        - {key: managed-lifecycle.dev/skip, operator: NotIn, values: ["true"]}
  # The API server converts the Pod again for each later part. This ends the work for all but the Pods of an outage.
  matchConditions:
    - name: selected-and-not-stamped
      expression: >-
        params.spec.rules.exists(rule, {{ $isMissed }})
  variables:
    - name: labels
      expression: "object.metadata.?labels.orValue({})"
    - name: revision
      expression: >-
        variables.labels[?'pod-template-hash'].or(variables.labels[?'rollouts-pod-template-hash'])
        .or(variables.labels[?'controller-revision-hash']).orValue('')
    - name: kind
      expression: >-
        'pod-template-hash' in variables.labels ? 'Deployment' : 'rollouts-pod-template-hash' in variables.labels ? 'Rollout'
        : object.metadata.?ownerReferences.orValue([]).map(owner, owner.?controller.orValue(false), owner.kind).join()
    # The migrations that select the Pod, and whose policy the webhook has not written into it.
    - name: missed
      expression: >-
        params.spec.rules.filter(rule,
          {{ $isMissed }}
          && (size(rule.kinds) == 0 || variables.kind in rule.kinds)
          && (rule.container == '' || object.spec.containers.exists(it, it.name == rule.container)
            || object.spec.?initContainers.orValue([]).exists(it, it.name == rule.container)))
  validations:
    - expression: >-
        variables.revision == '' || size(variables.missed) == 0
        || object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'managed-lifecycle.dev/init')
        || params.spec.workloads.exists(workload, variables.revision in workload.revisions)
      reason: Forbidden
      messageExpression: >-
        'the revision ' + variables.revision + ' has not had the migration of the policy ' + variables.missed[0].policy
        + ', and the managed-lifecycle operator did not answer. The Pod is created when the operator is back'
{{- /* Each takes every Pod, until the operator has set its matchResources. */}}
{{- range include "managed-lifecycle.guardBindings" . | fromJsonArray }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
  labels:
    {{- include "managed-lifecycle.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}-migrations
  paramRef: {name: migrations, parameterNotFoundAction: Allow}
  validationActions: [Deny]
{{- end }}
---
{{- /* The CRDs keep unknown fields, so that `helm rollback` deletes nothing. This refuses a misspelt field instead. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-fields
  labels:
    {{- include "managed-lifecycle.labels" . | nindent 4 }}
spec:
  # The operator still reports a field that it does not understand.
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [managed-lifecycle.dev]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [managedlifecycles, clustermanagedlifecycles]
  matchConditions:
    - name: spec-has-changed
      expression: oldObject == null || object.spec != oldObject.spec
  variables:
    {{- $known := .Files.Get "files/known-fields.json" }}
    {{- $depth := 0 }}
    {{- range keys (fromJson $known) }}{{ $depth = max $depth (len (splitList "." .)) }}{{ end }}
    - name: known
      expression: |
        {{- $known | trim | nindent 8 }}
    {{- /* CEL has no recursion, so the same code is written for each level. Code for each path would be simpler, but it
    takes so long to compile that an install can time out. */}}
    - name: unknown
      expression: |
        (object.kind == 'ManagedLifecycle' && 'namespaceSelector' in dyn(object.spec) ? ', unknown field "spec.namespaceSelector"' : '')
        + ['spec'].map(path, [dyn(object.spec)].map(value,
        {{- range until (int (sub $depth 1)) }}
          value.map(key, !(key in variables.known[path]) ? ', unknown field "' + path + '.' + key + '"' :
            [path + '.' + key + (type(value[key]) == list ? '[]' : '')].map(path, path in variables.known && value[key] != null,
              (type(value[key]) == list ? value[key] : [value[key]]).map(value,
        {{- end }}
          value.map(key, !(key in variables.known[path]), ', unknown field "' + path + '.' + key + '"').join()
        {{ repeat (int (sub $depth 1)) ").join()).join()).join()" }}).join()).join()
  validations:
    - expression: variables.unknown == ''
      messageExpression: variables.unknown.substring(2)
      message: the policy has an unknown field; `kubectl lifecycle lint` names it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-fields
  labels:
    {{- include "managed-lifecycle.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}-fields
  validationActions: [Deny]
