# e2e/manifests/policies/drain.yaml for the API server's built-in mutation, in the namespace "map".
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: drain}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: map}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  reinvocationPolicy: Never
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration:
      expression: >
        Object{spec: Object.spec{terminationGracePeriodSeconds: object.spec.terminationGracePeriodSeconds + 5,
          containers: object.spec.containers.filter(c, !has(c.lifecycle)).map(c, Object.spec.containers{name: c.name,
            lifecycle: Object.spec.containers.lifecycle{preStop: Object.spec.containers.lifecycle.preStop{sleep: Object.spec.containers.lifecycle.preStop.sleep{seconds: 5}}}})}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: drain}
spec: {policyName: drain}
---
# The same as a JSON patch, in the namespace "map-json".
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: drain-json}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: map-json}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  reinvocationPolicy: Never
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >
        [JSONPatch{op: "replace", path: "/spec/terminationGracePeriodSeconds", value: object.spec.terminationGracePeriodSeconds + 5}]
        + object.spec.containers.transformList(i, c, !has(c.lifecycle),
          JSONPatch{op: "add", path: "/spec/containers/" + string(i) + "/lifecycle", value: {"preStop": {"sleep": {"seconds": 5}}}})
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: drain-json}
spec: {policyName: drain-json}
