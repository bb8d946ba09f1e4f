# Generated from src/api by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: lifecyclereports.managed-lifecycle.dev
spec:
  group: managed-lifecycle.dev
  names:
    categories:
    - lifecycle
    kind: LifecycleReport
    plural: lifecyclereports
    shortNames:
    - lcr
    singular: lifecyclereport
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: How the Pods of one workload start and stop. The operator writes it.
        properties:
          spec:
            description: The workload that the report is about.
            properties:
              kind:
                description: The workload's kind.
                type: string
              name:
                description: The workload's name.
                type: string
            required:
            - kind
            - name
            type: object
          status:
            description: What was seen, learned and done.
            properties:
              gates:
                description: Migrations and awaited Jobs.
                properties:
                  completedJobs:
                    default: []
                    description: >-
                      Awaited Jobs that were seen Complete. They still count once they have been
                      cleaned up.
                    items:
                      type: string
                    type: array
                  migrations:
                    default: []
                    description: >-
                      The runs of OncePerRevision steps, oldest first. A revision that has succeeded
                      does not run again.
                    items:
                      properties:
                        image:
                          description: The image that ran it.
                          type: string
                        job:
                          description: The Job that runs it.
                          type: string
                        message:
                          description: Why it is blocked or failed, and what to do.
                          type: string
                        policy:
                          description: "The policy: NAMESPACE/NAME, or NAME for a cluster policy."
                          type: string
                        revision:
                          description: A hash of the step's image, command, args and environment.
                          type: string
                        since:
                          description: When it came into this state.
                          format: date-time
                          type: string
                        state:
                          description: >-
                            Blocked (its Job or the Job's Pod can't be created), Running, Succeeded or
                            Failed.
                          enum:
                          - Blocked
                          - Running
                          - Succeeded
                          - Failed
                          type: string
                        step:
                          description: The step's name.
                          type: string
                      required:
                      - image
                      - job
                      - policy
                      - revision
                      - since
                      - state
                      - step
                      type: object
                    type: array
                type: object
              policies:
                description: "The policies that match the workload's Pods: NAMESPACE/NAME, or NAME for a cluster policy."
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: LifecycleReport
        type: object
    served: true
    storage: true
    subresources:
      status: {}
