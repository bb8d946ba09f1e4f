# Generated from engine/src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: migrationrecords.managed-lifecycle.dev
spec:
  group: managed-lifecycle.dev
  names:
    kind: MigrationRecord
    plural: migrationrecords
    singular: migrationrecord
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.migrations[-1:].step
      name: Step
      type: string
    - jsonPath: .spec.migrations[-1:].state
      name: State
      type: string
    - jsonPath: .spec.migrations[-1:].image
      name: Image
      type: string
    - jsonPath: .spec.migrations[-1:].since
      name: Since
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The migrations of one workload. It outlives the workload and its report, and is
          deleted with its policies. The operator writes it.
        properties:
          spec:
            description: The workload, and what has run for it.
            properties:
              afterSteps:
                description: >-
                  When each step of rollout.after first applied as it is now. It does not run for
                  a revision from before that.
                items:
                  properties:
                    hash:
                      description: A hash of what the step runs.
                      type: string
                    since:
                      description: When the operator first saw it.
                      format: date-time
                      type: string
                    step:
                      description: POLICY:STEP.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              kind:
                description: The workload's kind.
                type: string
              migrations:
                description: >-
                  The runs of OncePerRevision steps and of steps after a rollout, oldest first.
                  One that has succeeded is not repeated.
                items:
                  properties:
                    afterRollout:
                      description: True for a step of rollout.after.
                      type: boolean
                    contents:
                      description: >-
                        Hashes of the signs that an image, ConfigMap or Secret has changed under the
                        same name, or "none". With other signs, the revision runs again. Absent in a record
                        from a version that did not look at them.
                      items:
                        type: string
                      type: array
                    image:
                      description: The image that ran it.
                      type: string
                    job:
                      description: >-
                        The Job that runs it. Empty if the revision was serving before an upgrade of
                        the operator, and needed none.
                      type: string
                    message:
                      description: Why it is blocked or failed, and what to do.
                      type: string
                    policy:
                      description: "The policy: NAMESPACE/NAME, or NAME for a cluster policy."
                      type: string
                    replicaSetCreated:
                      description: >-
                        When the ReplicaSet or ControllerRevision that it ran for was created. An older
                        one does not migrate after it.
                      format: date-time
                      type: string
                    reruns:
                      description: How often `kubectl lifecycle rerun` has run it again.
                      minimum: 0.0
                      type: integer
                    revision:
                      description: A hash of the step's image, command, args and environment.
                      type: string
                    since:
                      description: When it entered this state.
                      format: date-time
                      type: string
                    startedEarly:
                      description: >-
                        How many Pods had started before it had succeeded, because they were created
                        before the step applied.
                      minimum: 0.0
                      type: integer
                    state:
                      description: >-
                        Blocked (its Job or the Job's Pod can't be created or started), Running,
                        Succeeded or Failed.
                      type: string
                    step:
                      description: The step's name.
                      type: string
                    volumes:
                      description: >-
                        Hashes of the volumes that the step had mounted, or "none". With other volumes,
                        the revision runs again. Absent in a record from a version that did not look at
                        volumes.
                      items:
                        type: string
                      type: array
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              name:
                description: The workload's name.
                type: string
              releases:
                description: >-
                  For each step with a release that this workload migrates, the releases whose
                  Pods no longer wait.
                items:
                  properties:
                    label:
                      description: The label that names the releases. Absent if their images do.
                      type: string
                    migrated:
                      description: Oldest first. The first were being served when `release` was added to the step.
                      items:
                        type: string
                      type: array
                    policy:
                      description: "The policy: NAMESPACE/NAME, or NAME for a cluster policy."
                      type: string
                    step:
                      description: The step's name.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              uid:
                description: The UID that the workload last had.
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        title: MigrationRecord
        type: object
    served: true
    storage: true
