# Written by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: evictionrecords.descheduler-operator.io
spec:
  group: descheduler-operator.io
  scope: Namespaced
  names:
    kind: EvictionRecord
    plural: evictionrecords
    singular: evictionrecord
    shortNames:
    - evr
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Pod
      type: string
      jsonPath: .spec.pod
    - name: Workload
      type: string
      jsonPath: .spec.workload
    - name: Policy
      type: string
      jsonPath: .spec.policy
    - name: From
      type: string
      jsonPath: .spec.from
    - name: To
      type: string
      jsonPath: .status.to
    - name: Outcome
      type: string
      jsonPath: .status.outcome
    - name: Age
      type: date
      jsonPath: .spec.time
    - name: Reason
      type: string
      jsonPath: .spec.reason
    - name: Strategy
      type: string
      jsonPath: .spec.strategy
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Why a pod of this namespace was evicted, and what came of it.
        required:
        - spec
        properties:
          spec:
            type: object
            properties:
              id:
                description: The same id as in the events and the operator's log.
                type: string
              time:
                description: When it was made.
                format: date-time
                type: string
              pod:
                description: The pod's name.
                type: string
              podUID:
                description: The pod's UID, which tells a StatefulSet's pod from its replacement.
                type: string
              workload:
                description: The pod's top-level owner, as kind/name.
                type: string
              policy:
                description: The policy that made it.
                type: string
              strategy:
                description: The strategy that wanted it.
                type: string
              reason:
                description: Why, in words.
                type: string
              method:
                description: Eviction, Surge (the new pod started first) or Migration (a webhook moved the pod).
                type: string
              from:
                description: The node that the pod left.
                type: string
            required:
            - id
            - time
            - pod
            - podUID
            - workload
            - policy
            - strategy
            - reason
            - method
            - from
            description: The eviction.
          status:
            type: object
            properties:
              outcome:
                description: InProgress, Moved, Restarted, Removed, Returned, Pending or Failed.
                type: string
              to:
                type: string
                description: The node on which the replacement landed.
              message:
                type: string
                description: What went wrong, and until when the workload is left alone.
              finishTime:
                format: date-time
                type: string
                description: When the outcome was known.
            required:
            - outcome
            description: What came of it.
