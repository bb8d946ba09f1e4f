# Generated from engine/src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: migrationguards.managed-lifecycle.dev
spec:
  group: managed-lifecycle.dev
  names:
    kind: MigrationGuard
    plural: migrationguards
    singular: migrationguard
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Lets the API server refuse the Pods of a revision that has not migrated, while
          the operator does not answer. The operator writes it.
        properties:
          spec:
            description: Which Pods need a migration, and which revisions have had theirs.
            properties:
              rules:
                description: One for each migration of each policy that reaches this namespace.
                items:
                  properties:
                    container:
                      description: A container that the Pod must have. Empty for any Pod.
                      type: string
                    kinds:
                      description: The kinds of workload. Empty for all kinds.
                      items:
                        type: string
                      type: array
                    labels:
                      description: What a Pod's labels must all meet.
                      items:
                        properties:
                          key:
                            description: The label's key.
                            type: string
                          negated:
                            description: If true, the test is met where it would otherwise not be.
                            type: boolean
                          values:
                            description: The label has one of these values. Empty for any value.
                            items:
                              type: string
                            type: array
                        required:
                        - key
                        - negated
                        - values
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    policy:
                      description: "The policy: NAMESPACE/NAME, or NAME for a cluster policy."
                      type: string
                  required:
                  - container
                  - kinds
                  - labels
                  - policy
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              workloads:
                description: The revisions whose Pods may start without the operator.
                items:
                  properties:
                    revisions:
                      description: >-
                        Values of pod-template-hash, rollouts-pod-template-hash or
                        controller-revision-hash, oldest first.
                      items:
                        type: string
                      type: array
                    workload:
                      description: KIND/NAME.
                      type: string
                  required:
                  - revisions
                  - workload
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            required:
            - rules
            - workloads
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        title: MigrationGuard
        type: object
    served: true
    storage: true
