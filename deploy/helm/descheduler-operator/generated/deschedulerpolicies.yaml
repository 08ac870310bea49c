# Written by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: deschedulerpolicies.descheduler-operator.io
spec:
  group: descheduler-operator.io
  scope: Cluster
  names:
    kind: DeschedulerPolicy
    plural: deschedulerpolicies
    singular: deschedulerpolicy
    shortNames:
    - dsp
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Mode
      type: string
      jsonPath: .status.mode
    - name: Last Run
      type: date
      jsonPath: .status.lastCycle.startTime
    - name: Evictions
      type: integer
      jsonPath: .status.totals.evicted
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Summary
      type: string
      jsonPath: .status.summary
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Evicts badly placed pods, where the scheduler will place them better.
        required:
        - spec
        x-kubernetes-preserve-unknown-fields: true
        properties:
          spec:
            type: object
            properties:
              profiles:
                description: Sets of objectives or of strategies, each with its own DefaultEvictor.
                items:
                  type: object
                  properties:
                    name:
                      description: Shown in status, events and metrics.
                      maxLength: 320
                      type: string
                    objectives:
                      description: What you want, in any order, in place of plugins. Each heeds all that rank above
                        it.
                      items:
                        enum:
                        - Drains
                        - Rules
                        - Availability
                        - Room
                        - Load
                        - Preferences
                        - Cost
                        - CleanUp
                        type: string
                        maxLength: 128
                      maxItems: 8
                      type: array
                    pluginConfig:
                      description: The plugins' arguments. Of two entries for one plugin, the first counts.
                      items:
                        type: object
                        properties:
                          name:
                            description: The plugin.
                            enum:
                            - DefaultEvictor
                            - HighNodeUtilization
                            - LowNodeUtilization
                            - RemoveDuplicates
                            - RemovePodsViolatingTopologySpreadConstraint
                            - MakeRoomForPendingPods
                            - RemovePodsViolatingInterPodAntiAffinity
                            - RemovePodsViolatingPodAffinity
                            - RemovePodsViolatingNodeAffinity
                            - RemovePodsViolatingNodeTaints
                            - RemovePodsHavingTooManyRestarts
                            - PodLifeTime
                            - RestartOnSchedule
                            - RemoveFailedPods
                            type: string
                            maxLength: 128
                          args:
                            description: Its arguments. Each plugin takes only its own.
                            type: object
                            properties:
                              labelSelector:
                                type: object
                                properties:
                                  matchLabels:
                                    description: Labels that must all be present, with these values.
                                    maxProperties: 64
                                    type: object
                                    additionalProperties:
                                      maxLength: 63
                                      pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      type: string
                                  matchExpressions:
                                    description: Requirements that must all hold.
                                    items:
                                      type: object
                                      properties:
                                        key:
                                          description: The label.
                                          maxLength: 317
                                          pattern: ^(?:[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                          type: string
                                        operator:
                                          description: How the label relates to the values.
                                          enum:
                                          - In
                                          - NotIn
                                          - Exists
                                          - DoesNotExist
                                          type: string
                                          maxLength: 128
                                        values:
                                          description: The values for In and NotIn.
                                          items:
                                            maxLength: 63
                                            pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                          maxItems: 512
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      x-kubernetes-preserve-unknown-fields: true
                                      x-kubernetes-validations:
                                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                          > 0)
                                        message: In and NotIn need values, and Exists and DoesNotExist take none
                                        fieldPath: .values
                                    maxItems: 32
                                    type: array
                                x-kubernetes-preserve-unknown-fields: true
                                description: Only pods with these labels. For every strategy.
                              namespaceLabelSelector:
                                type: object
                                properties:
                                  matchLabels:
                                    description: Labels that must all be present, with these values.
                                    maxProperties: 64
                                    type: object
                                    additionalProperties:
                                      maxLength: 63
                                      pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      type: string
                                  matchExpressions:
                                    description: Requirements that must all hold.
                                    items:
                                      type: object
                                      properties:
                                        key:
                                          description: The label.
                                          maxLength: 317
                                          pattern: ^(?:[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                          type: string
                                        operator:
                                          description: How the label relates to the values.
                                          enum:
                                          - In
                                          - NotIn
                                          - Exists
                                          - DoesNotExist
                                          type: string
                                          maxLength: 128
                                        values:
                                          description: The values for In and NotIn.
                                          items:
                                            maxLength: 63
                                            pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                          maxItems: 512
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      x-kubernetes-preserve-unknown-fields: true
                                      x-kubernetes-validations:
                                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values)
                                          > 0)
                                        message: In and NotIn need values, and Exists and DoesNotExist take none
                                        fieldPath: .values
                                    maxItems: 32
                                    type: array
                                x-kubernetes-preserve-unknown-fields: true
                                description: Only pods in namespaces with these labels. For DefaultEvictor.
                              priorityThreshold:
                                type: object
                                properties:
                                  value:
                                    maximum: 2000000000
                                    minimum: -2147483648
                                    type: integer
                                    description: Pods of this priority or more are protected.
                                  name:
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                    description: The PriorityClass whose value is the threshold.
                                x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-validations:
                                - rule: '!(has(self.value) && has(self.name))'
                                  message: set value or name, not both
                                  fieldPath: .name
                                description: Protect pods from this priority up. By default, only system-critical
                                  ones. For DefaultEvictor.
                              nodeFit:
                                description: 'Evict a pod only if it fits on another node. The safeguards check
                                  this anyway. Default: false. For DefaultEvictor.'
                                type: boolean
                              nodeSelector:
                                description: 'The nodes that it looks at, such as pool=general. For DefaultEvictor:
                                  the destinations of nodeFit. For every strategy.'
                                maxLength: 4096
                                type: string
                              minReplicas:
                                description: 'Spare pods whose owner has fewer pods than this. Default: 0. For DefaultEvictor.'
                                maximum: 9007199254740992
                                minimum: 0
                                type: integer
                              minPodAge:
                                maxLength: 32
                                pattern: "^(0|(([0-9]{1,6}(?:\\.[0-9]{1,9})?)(ns|us|\xB5s|ms|s|m|h))+)$"
                                type: string
                                description: Spare pods that started less than this long ago. For DefaultEvictor.
                              noEvictionPolicy:
                                description: 'Whether the prefer-no-eviction annotation only puts a pod last, or
                                  spares it. Default: Preferred. For DefaultEvictor.'
                                enum:
                                - ''
                                - Preferred
                                - Mandatory
                                type: string
                                maxLength: 128
                              podProtections:
                                type: object
                                properties:
                                  defaultDisabled:
                                    description: Default protections to lift.
                                    items:
                                      enum:
                                      - SystemCriticalPods
                                      - FailedBarePods
                                      - PodsWithLocalStorage
                                      - DaemonSetPods
                                      type: string
                                      maxLength: 128
                                    maxItems: 4
                                    type: array
                                  extraEnabled:
                                    description: Further protections to add.
                                    items:
                                      enum:
                                      - PodsWithPVC
                                      - PodsWithoutPDB
                                      - PodsWithResourceClaims
                                      type: string
                                      maxLength: 128
                                    maxItems: 3
                                    type: array
                                  config:
                                    type: object
                                    properties:
                                      PodsWithPVC:
                                        type: object
                                        properties:
                                          protectedStorageClasses:
                                            description: Protect only pods with a claim of one of these classes,
                                              of no class, or that is not found.
                                            items:
                                              type: object
                                              properties:
                                                name:
                                                  description: The StorageClass.
                                                  maxLength: 253
                                                  minLength: 1
                                                  type: string
                                              required:
                                              - name
                                              x-kubernetes-preserve-unknown-fields: true
                                            maxItems: 64
                                            type: array
                                        x-kubernetes-preserve-unknown-fields: true
                                        description: Narrows PodsWithPVC.
                                      PodsWithLocalStorage:
                                        type: object
                                        properties:
                                          ignoredVolumeNames:
                                            description: Scratch volumes that do not protect their pod, such as
                                              a mesh sidecar's.
                                            items:
                                              maxLength: 320
                                              type: string
                                            maxItems: 512
                                            type: array
                                          ignoreMemoryBacked:
                                            description: 'An emptyDir with medium Memory does not protect its pod.
                                              Default: false.'
                                            type: boolean
                                        x-kubernetes-preserve-unknown-fields: true
                                        description: Narrows PodsWithLocalStorage.
                                    x-kubernetes-preserve-unknown-fields: true
                                    description: Settings of single protections.
                                x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-validations:
                                - rule: '!has(self.defaultDisabled) || self.defaultDisabled.all(a, self.defaultDisabled.exists_one(b,
                                    a == b))'
                                  message: names a protection twice
                                  fieldPath: .defaultDisabled
                                - rule: '!has(self.extraEnabled) || self.extraEnabled.all(a, self.extraEnabled.exists_one(b,
                                    a == b))'
                                  message: names a protection twice
                                  fieldPath: .extraEnabled
                                description: Which kinds of pods are protected. For DefaultEvictor.
                              evictSystemCriticalPods:
                                description: 'Older way to lift SystemCriticalPods. Default: false. For DefaultEvictor.'
                                type: boolean
                              evictFailedBarePods:
                                description: 'Older way to lift FailedBarePods. Default: false. For DefaultEvictor.'
                                type: boolean
                              evictLocalStoragePods:
                                description: 'Older way to lift PodsWithLocalStorage. Default: false. For DefaultEvictor.'
                                type: boolean
                              evictDaemonSetPods:
                                description: 'Older way to lift DaemonSetPods. Default: false. For DefaultEvictor.'
                                type: boolean
                              ignorePvcPods:
                                description: 'Older way to add PodsWithPVC. Default: false. For DefaultEvictor.'
                                type: boolean
                              ignorePodsWithoutPDB:
                                description: 'Older way to add PodsWithoutPDB. Default: false. For DefaultEvictor.'
                                type: boolean
                              namespaces:
                                type: object
                                properties:
                                  include:
                                    description: Only these. Empty means no restriction.
                                    items:
                                      maxLength: 320
                                      type: string
                                    maxItems: 512
                                    type: array
                                  exclude:
                                    description: All but these.
                                    items:
                                      maxLength: 320
                                      type: string
                                    maxItems: 512
                                    type: array
                                  excludePrefixes:
                                    description: None whose name starts with one of these, such as openshift-.
                                    items:
                                      maxLength: 253
                                      minLength: 1
                                      type: string
                                    maxItems: 32
                                    type: array
                                x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-validations:
                                - rule: '!((has(self.include) && size(self.include) > 0) && (has(self.exclude) &&
                                    size(self.exclude) > 0))'
                                  message: set include or exclude, not both
                                  fieldPath: .include
                                description: The namespaces whose pods it may evict. For every strategy.
                              ownerKinds:
                                type: object
                                properties:
                                  include:
                                    description: Only these. Empty means no restriction.
                                    items:
                                      maxLength: 320
                                      type: string
                                    maxItems: 512
                                    type: array
                                  exclude:
                                    description: All but these.
                                    items:
                                      maxLength: 320
                                      type: string
                                    maxItems: 512
                                    type: array
                                  excludePrefixes:
                                    description: None whose name starts with one of these, such as openshift-.
                                    items:
                                      maxLength: 253
                                      minLength: 1
                                      type: string
                                    maxItems: 32
                                    type: array
                                x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-validations:
                                - rule: '!((has(self.include) && size(self.include) > 0) && (has(self.exclude) &&
                                    size(self.exclude) > 0))'
                                  message: set include or exclude, not both
                                  fieldPath: .include
                                description: The kinds of direct or top-level owner whose pods it may evict, such
                                  as Deployment or CronJob. For every strategy.
                              thresholds:
                                additionalProperties:
                                  maximum: 100
                                  minimum: 0
                                  type: number
                                description: A node is underutilized when it is at or below each of these percentages.
                                  For HighNodeUtilization, LowNodeUtilization.
                                maxProperties: 16
                                minProperties: 1
                                type: object
                                x-kubernetes-validations:
                                - message: 'write cpu: resource names are case-sensitive'
                                  rule: self.all(key, key == 'cpu' || key.lowerAscii() != 'cpu')
                                - message: 'write memory: resource names are case-sensitive'
                                  rule: self.all(key, key == 'memory' || key.lowerAscii() != 'memory')
                                - message: 'write pods: resource names are case-sensitive'
                                  rule: self.all(key, key == 'pods' || key.lowerAscii() != 'pods')
                                - message: 'write ephemeral-storage: resource names are case-sensitive'
                                  rule: self.all(key, key == 'ephemeral-storage' || key.lowerAscii() != 'ephemeral-storage')
                                - message: 'write MetricResource: resource names are case-sensitive'
                                  rule: self.all(key, key == 'MetricResource' || key.lowerAscii() != 'metricresource')
                              numberOfNodes:
                                description: 'Act only when more nodes than this are underutilized. Default: 0.
                                  For HighNodeUtilization, LowNodeUtilization.'
                                maximum: 2147483647
                                minimum: -2147483648
                                type: integer
                              evictableNamespaces:
                                type: object
                                properties:
                                  include:
                                    description: Must be empty. Use namespaces.include.
                                    items:
                                      maxLength: 253
                                      minLength: 1
                                      type: string
                                    maxItems: 0
                                    type: array
                                  exclude:
                                    description: Namespaces whose pods stay. They still count as load.
                                    items:
                                      maxLength: 320
                                      type: string
                                    maxItems: 512
                                    type: array
                                x-kubernetes-preserve-unknown-fields: true
                                description: Namespaces to leave alone. For HighNodeUtilization, LowNodeUtilization.
                              evictionModes:
                                description: OnlyThresholdingResources evicts only pods that request a resource
                                  in thresholds. For HighNodeUtilization.
                                items:
                                  type: string
                                  enum:
                                  - OnlyThresholdingResources
                                  maxLength: 128
                                maxItems: 1
                                type: array
                              minSavingsPerEviction:
                                description: 'Leave a node whose cost an hour, divided by the evictions that empty
                                  it, is less than this. Default: 0. For HighNodeUtilization.'
                                maximum: 1000000000000.0
                                minimum: 0
                                type: number
                              targetThresholds:
                                additionalProperties:
                                  maximum: 100
                                  minimum: 0
                                  type: number
                                description: A node is overutilized when it is above any of these percentages. For
                                  LowNodeUtilization.
                                maxProperties: 16
                                minProperties: 1
                                type: object
                                x-kubernetes-validations:
                                - message: 'write cpu: resource names are case-sensitive'
                                  rule: self.all(key, key == 'cpu' || key.lowerAscii() != 'cpu')
                                - message: 'write memory: resource names are case-sensitive'
                                  rule: self.all(key, key == 'memory' || key.lowerAscii() != 'memory')
                                - message: 'write pods: resource names are case-sensitive'
                                  rule: self.all(key, key == 'pods' || key.lowerAscii() != 'pods')
                                - message: 'write ephemeral-storage: resource names are case-sensitive'
                                  rule: self.all(key, key == 'ephemeral-storage' || key.lowerAscii() != 'ephemeral-storage')
                                - message: 'write MetricResource: resource names are case-sensitive'
                                  rule: self.all(key, key == 'MetricResource' || key.lowerAscii() != 'metricresource')
                              useDeviationThresholds:
                                description: 'Read both maps as distances below and above the nodes'' mean. Default:
                                  false. For LowNodeUtilization.'
                                type: boolean
                              evictionLimits:
                                type: object
                                properties:
                                  node:
                                    maximum: 9007199254740992
                                    minimum: 0
                                    type: integer
                                    description: The most pods to evict from one node in a cycle.
                                x-kubernetes-preserve-unknown-fields: true
                                description: Limits of this strategy alone. For LowNodeUtilization.
                              metricsUtilization:
                                type: object
                                properties:
                                  source:
                                    enum:
                                    - KubernetesMetrics
                                    - Prometheus
                                    type: string
                                    description: Judge this measured load, and not requests. metricsProviders must
                                      list it.
                                    maxLength: 128
                                  metricsServer:
                                    description: 'Older way to say source: KubernetesMetrics. Default: false.'
                                    type: boolean
                                  prometheus:
                                    type: object
                                    properties:
                                      query:
                                        description: PromQL that gives each node's load from 0 to 1.
                                        maxLength: 8192
                                        type: string
                                      preset:
                                        enum:
                                        - CPU
                                        - Memory
                                        - CPUPressure
                                        - MemoryPressure
                                        type: string
                                        description: A built-in query over node-exporter's series. CPU includes
                                          steal.
                                        maxLength: 128
                                      matchLabels:
                                        description: 'Narrows a preset to the series with these labels, such as
                                          cluster: prod where one server holds many clusters.'
                                        maxProperties: 16
                                        type: object
                                        additionalProperties:
                                          maxLength: 256
                                          type: string
                                      nodeLabel:
                                        description: 'The label that holds a node''s name or address, with or without
                                          a port. Default: instance.'
                                        maxLength: 128
                                        pattern: ^[a-zA-Z_][a-zA-Z0-9_]*$
                                        type: string
                                      window:
                                        description: 'The time that a reading averages over. After a move, its nodes
                                          wait this long for a fresh one. Default: 2m.'
                                        maxLength: 32
                                        pattern: "^(0|(([0-9]{1,6}(?:\\.[0-9]{1,9})?)(ns|us|\xB5s|ms|s|m|h))+)$"
                                        type: string
                                    x-kubernetes-preserve-unknown-fields: true
                                    x-kubernetes-validations:
                                    - rule: (has(self.query) && size(self.query) > 0) != has(self.preset)
                                      message: set exactly one of query and preset
                                      fieldPath: .query
                                    - rule: has(self.preset) || !(has(self.matchLabels) && size(self.matchLabels)
                                        > 0)
                                      message: goes with a preset; in a query of your own, write the labels into
                                        the PromQL
                                      fieldPath: .matchLabels
                                    description: What to ask Prometheus.
                                x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-validations:
                                - rule: has(self.source) != (has(self.metricsServer) && self.metricsServer)
                                  message: set exactly one of source and the older metricsServer
                                  fieldPath: .source
                                - rule: has(self.prometheus) == (has(self.source) && self.source == 'Prometheus')
                                  message: 'goes with source: Prometheus, which needs it'
                                  fieldPath: .prometheus
                                description: Judge measured load. By default, requests are judged. For LowNodeUtilization.
                              excludeOwnerKinds:
                                description: Leave pods with a direct or top-level owner of these kinds. For RemoveDuplicates,
                                  RemoveFailedPods.
                                items:
                                  maxLength: 320
                                  type: string
                                maxItems: 512
                                type: array
                              constraints:
                                description: The whenUnsatisfiable values to act on. Empty means DoNotSchedule.
                                  For RemovePodsViolatingTopologySpreadConstraint.
                                items:
                                  enum:
                                  - DoNotSchedule
                                  - ScheduleAnyway
                                  type: string
                                  maxLength: 128
                                maxItems: 4
                                type: array
                              topologyBalanceNodeFit:
                                description: 'With safeguards off, spare a pod that fits in no smaller domain. Default:
                                  true. For RemovePodsViolatingTopologySpreadConstraint.'
                                type: boolean
                              minPendingSeconds:
                                description: 'How long the pod must have been unschedulable, so that an autoscaler
                                  goes first. Default: 300. For MakeRoomForPendingPods.'
                                maximum: 9007199254740992
                                minimum: 0
                                type: integer
                              includePreferred:
                                description: 'Also repair preferred terms, where the forecast destination is strictly
                                  better. Default: false. For RemovePodsViolatingInterPodAntiAffinity, RemovePodsViolatingPodAffinity.'
                                type: boolean
                              nodeAffinityType:
                                description: The kinds of affinity to repair, in order. For RemovePodsViolatingNodeAffinity.
                                items:
                                  enum:
                                  - requiredDuringSchedulingIgnoredDuringExecution
                                  - preferredDuringSchedulingIgnoredDuringExecution
                                  type: string
                                  maxLength: 128
                                maxItems: 4
                                minItems: 1
                                type: array
                              includeNodeSelector:
                                description: 'Also move a pod whose nodeSelector no longer matches its node. Default:
                                  false. For RemovePodsViolatingNodeAffinity.'
                                type: boolean
                              includePreferNoSchedule:
                                description: 'Count PreferNoSchedule taints too. Default: false. For RemovePodsViolatingNodeTaints.'
                                type: boolean
                              excludedTaints:
                                description: Taints that do not count, as key or key=value. For RemovePodsViolatingNodeTaints.
                                items:
                                  maxLength: 320
                                  type: string
                                maxItems: 512
                                type: array
                              includedTaints:
                                description: The only taints that count. Name a cordon's, a kubelet's or an autoscaler's
                                  taint here to drain for it. For RemovePodsViolatingNodeTaints.
                                items:
                                  maxLength: 320
                                  type: string
                                maxItems: 512
                                type: array
                              podRestartThreshold:
                                description: The sum of restart counts from which a pod goes. For RemovePodsHavingTooManyRestarts.
                                maximum: 2147483647
                                minimum: 1
                                type: integer
                              includingInitContainers:
                                description: 'Look at init containers too. Default: false. For RemovePodsHavingTooManyRestarts,
                                  PodLifeTime, RemoveFailedPods.'
                                type: boolean
                              states:
                                description: 'Only pods in one of these states: a phase, or a kubelet''s reason,
                                  such as ImagePullBackOff or OutOfcpu. For RemovePodsHavingTooManyRestarts, PodLifeTime.'
                                items:
                                  maxLength: 128
                                  pattern: ^(Pending|Running|Succeeded|Failed|Unknown|Evicted|Preempting|DeadlineExceeded|Terminated|Shutdown|NodeLost|OutOfcpu|OutOfmemory|OutOfephemeral-storage|OutOfpods|NodeAffinity|NodeName|NodePorts|TaintToleration|NodeShutdown|AppArmor|SysctlForbidden|TopologyAffinityError|SMTAlignmentError|VolumeAttachmentLimitExceeded|PodOSNotSupported|PodOSSelectorNodeLabelDoesNotMatch|InitContainerRestartPolicyForbidden|SupplementalGroupsPolicyNotSupported|PodLevelResourcesNotSupported|PodFeatureUnsupported|InvalidNodeInfo|UnexpectedAdmissionError|UnexpectedPredicateFailureType|UnknownReason|ContainerCreating|PodInitializing|CrashLoopBackOff|RestartingAllContainers|ErrImagePull|ImagePullBackOff|ErrImageNeverPull|InvalidImageName|ImageInspectError|RegistryUnavailable|SignatureValidationFailed|CreateContainerConfigError|CreateContainerError|RunContainerError|PreCreateHookError|PreStartHookError|PostStartHookError|KillContainerError|CreatePodSandboxError|ConfigPodSandboxError|KillPodSandboxError|Completed|Error|OOMKilled|ContainerCannotRun|StartError|ContainerStatusUnknown|OutOfhugepages-[0-9]+[KMG]i|OutOf[-a-z0-9.]+/[-A-Za-z0-9_.]+)$
                                  type: string
                                maxItems: 32
                                type: array
                              maxPodLifeTimeSeconds:
                                maximum: 9007199254740992
                                minimum: 0
                                type: integer
                                description: Only pods older than this. For PodLifeTime.
                              conditions:
                                description: Only pods with a condition that matches one of these. For PodLifeTime.
                                items:
                                  type: object
                                  properties:
                                    type:
                                      description: The condition's type.
                                      maxLength: 320
                                      type: string
                                    status:
                                      description: The condition's status.
                                      maxLength: 320
                                      type: string
                                    reason:
                                      description: The condition's reason.
                                      maxLength: 320
                                      type: string
                                    minTimeSinceLastTransitionSeconds:
                                      maximum: 9007199254740992
                                      minimum: 0
                                      type: integer
                                      description: How long it must have been so.
                                  x-kubernetes-preserve-unknown-fields: true
                                  x-kubernetes-validations:
                                  - rule: (has(self.type) && size(self.type) > 0) || (has(self.status) && size(self.status)
                                      > 0) || (has(self.reason) && size(self.reason) > 0) || has(self.minTimeSinceLastTransitionSeconds)
                                    message: set at least one of type, status, reason and minTimeSinceLastTransitionSeconds
                                    fieldPath: .type
                                maxItems: 16
                                type: array
                              exitCodes:
                                description: Only pods with a container that ended with one of these codes. For
                                  PodLifeTime, RemoveFailedPods.
                                items:
                                  maximum: 2147483647
                                  minimum: -2147483648
                                  type: integer
                                maxItems: 256
                                type: array
                              includingEphemeralContainers:
                                description: 'Match states against ephemeral containers too. Default: false. For
                                  PodLifeTime.'
                                type: boolean
                              startingDeadlineSeconds:
                                description: 'For how long after a due time its restarts may begin. Pods that are
                                  left then wait for the next. Default: 14400. For RestartOnSchedule.'
                                maximum: 604800
                                minimum: 1
                                type: integer
                              minPodLifetimeSeconds:
                                description: 'Only pods created at least this long ago. Default: 3600. For RemoveFailedPods.'
                                maximum: 9007199254740992
                                minimum: 0
                                type: integer
                              reasons:
                                description: Only pods that failed, or have a container that stopped, for one of
                                  these reasons. For RemoveFailedPods.
                                items:
                                  maxLength: 320
                                  type: string
                                maxItems: 512
                                type: array
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                        - rule: self.name != 'DefaultEvictor' || (!has(self.args) || (!has(self.args.podProtections)
                            || !((has(self.args.evictSystemCriticalPods) && self.args.evictSystemCriticalPods) ||
                            (has(self.args.evictFailedBarePods) && self.args.evictFailedBarePods) || (has(self.args.evictLocalStoragePods)
                            && self.args.evictLocalStoragePods) || (has(self.args.evictDaemonSetPods) && self.args.evictDaemonSetPods)
                            || (has(self.args.ignorePvcPods) && self.args.ignorePvcPods) || (has(self.args.ignorePodsWithoutPDB)
                            && self.args.ignorePodsWithoutPDB)) || !((has(self.args.podProtections.defaultDisabled)
                            && size(self.args.podProtections.defaultDisabled) > 0) || (has(self.args.podProtections.extraEnabled)
                            && size(self.args.podProtections.extraEnabled) > 0))))
                          message: use podProtections or the older evict* and ignore* flags, not both
                          fieldPath: .args.podProtections
                        - rule: self.name != 'HighNodeUtilization' || (has(self.args) && has(self.args.thresholds))
                          message: is required for HighNodeUtilization
                          fieldPath: .args.thresholds
                        - rule: self.name != 'LowNodeUtilization' || (has(self.args) && has(self.args.thresholds))
                          message: is required for LowNodeUtilization
                          fieldPath: .args.thresholds
                        - rule: self.name != 'LowNodeUtilization' || (has(self.args) && has(self.args.targetThresholds))
                          message: is required for LowNodeUtilization
                          fieldPath: .args.targetThresholds
                        - rule: self.name != 'LowNodeUtilization' || (!has(self.args) || !has(self.args.thresholds)
                            || !has(self.args.targetThresholds) || (size(self.args.thresholds) == size(self.args.targetThresholds)
                            && self.args.thresholds.all(key, key in self.args.targetThresholds)))
                          message: must name the same resources as thresholds
                          fieldPath: .args.targetThresholds
                        - rule: self.name != 'LowNodeUtilization' || (!has(self.args) || !has(self.args.thresholds)
                            || !has(self.args.targetThresholds) || ((has(self.args.useDeviationThresholds) && self.args.useDeviationThresholds)
                            || self.args.thresholds.all(key, !(key in self.args.targetThresholds) || self.args.thresholds[key]
                            <= self.args.targetThresholds[key])))
                          message: no threshold may be above its targetThresholds value, unless useDeviationThresholds
                            is set
                          fieldPath: .args.thresholds
                        - rule: self.name != 'LowNodeUtilization' || (!has(self.args) || !has(self.args.thresholds)
                            || !has(self.args.targetThresholds) || (!(has(self.args.metricsUtilization) && has(self.args.metricsUtilization.prometheus))
                            || self.args.thresholds.all(key, key == 'MetricResource')))
                          message: with Prometheus, the only key is MetricResource
                          fieldPath: .args.thresholds
                        - rule: self.name != 'LowNodeUtilization' || (!has(self.args) || !has(self.args.thresholds)
                            || !has(self.args.targetThresholds) || (!has(self.args.metricsUtilization) || (has(self.args.metricsUtilization)
                            && has(self.args.metricsUtilization.prometheus)) || self.args.thresholds.all(key, key
                            in ['cpu', 'memory', 'pods'])))
                          message: KubernetesMetrics measures only cpu, memory and pods
                          fieldPath: .args.thresholds
                        - rule: self.name != 'RemovePodsViolatingNodeAffinity' || (has(self.args) && has(self.args.nodeAffinityType))
                          message: is required for RemovePodsViolatingNodeAffinity
                          fieldPath: .args.nodeAffinityType
                        - rule: self.name != 'RemovePodsViolatingNodeTaints' || (!has(self.args) || (!((has(self.args.includedTaints)
                            && size(self.args.includedTaints) > 0) && (has(self.args.excludedTaints) && size(self.args.excludedTaints)
                            > 0))))
                          message: set includedTaints or excludedTaints, not both
                          fieldPath: .args.includedTaints
                        - rule: self.name != 'RemovePodsHavingTooManyRestarts' || (has(self.args) && has(self.args.podRestartThreshold))
                          message: is required for RemovePodsHavingTooManyRestarts
                          fieldPath: .args.podRestartThreshold
                        - rule: self.name != 'RemovePodsHavingTooManyRestarts' || (!has(self.args) || !has(self.args.podRestartThreshold)
                            || (!has(self.args.states) || self.args.states.all(s, s in ['Running', 'CrashLoopBackOff'])))
                          message: takes only Running and CrashLoopBackOff
                          fieldPath: .args.states
                        - rule: self.name != 'PodLifeTime' || (has(self.args) && (has(self.args.maxPodLifeTimeSeconds)
                            || (has(self.args.states) && size(self.args.states) > 0) || (has(self.args.conditions)
                            && size(self.args.conditions) > 0) || (has(self.args.exitCodes) && size(self.args.exitCodes)
                            > 0)))
                          message: set at least one of maxPodLifeTimeSeconds, states, conditions and exitCodes
                          fieldPath: .args.maxPodLifeTimeSeconds
                      maxItems: 24
                      type: array
                    plugins:
                      type: object
                      properties:
                        deschedule:
                          type: object
                          properties:
                            enabled:
                              description: The plugins to run, in order.
                              items:
                                enum:
                                - RemovePodsViolatingInterPodAntiAffinity
                                - RemovePodsViolatingPodAffinity
                                - RemovePodsViolatingNodeAffinity
                                - RemovePodsViolatingNodeTaints
                                - RemovePodsHavingTooManyRestarts
                                - PodLifeTime
                                - RestartOnSchedule
                                - RemoveFailedPods
                                type: string
                                maxLength: 128
                              maxItems: 16
                              type: array
                            disabled:
                              description: Plugins not to run, though they are enabled.
                              items:
                                enum:
                                - RemovePodsViolatingInterPodAntiAffinity
                                - RemovePodsViolatingPodAffinity
                                - RemovePodsViolatingNodeAffinity
                                - RemovePodsViolatingNodeTaints
                                - RemovePodsHavingTooManyRestarts
                                - PodLifeTime
                                - RestartOnSchedule
                                - RemoveFailedPods
                                type: string
                                maxLength: 128
                              maxItems: 16
                              type: array
                          x-kubernetes-preserve-unknown-fields: true
                          description: Plugins that judge single pods. Every profile's run before any balance plugin.
                        balance:
                          type: object
                          properties:
                            enabled:
                              description: The plugins to run, in order.
                              items:
                                enum:
                                - HighNodeUtilization
                                - LowNodeUtilization
                                - RemoveDuplicates
                                - RemovePodsViolatingTopologySpreadConstraint
                                - MakeRoomForPendingPods
                                type: string
                                maxLength: 128
                              maxItems: 16
                              type: array
                            disabled:
                              description: Plugins not to run, though they are enabled.
                              items:
                                enum:
                                - HighNodeUtilization
                                - LowNodeUtilization
                                - RemoveDuplicates
                                - RemovePodsViolatingTopologySpreadConstraint
                                - MakeRoomForPendingPods
                                type: string
                                maxLength: 128
                              maxItems: 16
                              type: array
                          x-kubernetes-preserve-unknown-fields: true
                          description: Plugins that judge how pods are distributed.
                        filter:
                          type: object
                          properties:
                            enabled:
                              description: DefaultEvictor runs whether or not it is listed.
                              items:
                                type: string
                                enum:
                                - DefaultEvictor
                                maxLength: 128
                              maxItems: 4
                              type: array
                            disabled:
                              description: Must be empty.
                              items:
                                maxLength: 320
                                type: string
                              maxItems: 16
                              type: array
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - rule: '!has(self.disabled) || size(self.disabled) == 0'
                            message: DefaultEvictor cannot be disabled; lift single protections with its podProtections
                            fieldPath: .disabled
                          description: Plugins that protect pods.
                        preevictionfilter:
                          type: object
                          properties:
                            enabled:
                              description: DefaultEvictor runs whether or not it is listed.
                              items:
                                type: string
                                enum:
                                - DefaultEvictor
                                maxLength: 128
                              maxItems: 4
                              type: array
                            disabled:
                              description: Must be empty.
                              items:
                                maxLength: 320
                                type: string
                              maxItems: 16
                              type: array
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - rule: '!has(self.disabled) || size(self.disabled) == 0'
                            message: DefaultEvictor cannot be disabled; lift single protections with its podProtections
                            fieldPath: .disabled
                          description: Plugins that have the last word before an eviction.
                        presort:
                          type: object
                          properties:
                            enabled:
                              description: 'Must be empty: there are no sort plugins.'
                              items:
                                maxLength: 320
                                type: string
                              maxItems: 0
                              type: array
                            disabled:
                              description: Has no effect.
                              items:
                                maxLength: 320
                                type: string
                              maxItems: 16
                              type: array
                          x-kubernetes-preserve-unknown-fields: true
                          description: Accepted for upstream's sake.
                        sort:
                          type: object
                          properties:
                            enabled:
                              description: 'Must be empty: there are no sort plugins.'
                              items:
                                maxLength: 320
                                type: string
                              maxItems: 0
                              type: array
                            disabled:
                              description: Has no effect.
                              items:
                                maxLength: 320
                                type: string
                              maxItems: 16
                              type: array
                          x-kubernetes-preserve-unknown-fields: true
                          description: Accepted for upstream's sake.
                      x-kubernetes-preserve-unknown-fields: true
                      description: The plugins to run.
                    whenIdle:
                      description: 'Run last, and evict only while the profiles that run before it have no pod to
                        move. Default: false.'
                      type: boolean
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - rule: '!has(self.plugins) || !has(self.plugins.deschedule) || !has(self.plugins.deschedule.enabled)
                      || self.plugins.deschedule.enabled.all(name, has(self.pluginConfig) && self.pluginConfig.exists(c,
                      c.name == name))'
                    message: each plugin enabled under deschedule needs an entry here; one with only its name will
                      do
                    fieldPath: .pluginConfig
                  - rule: '!has(self.plugins) || !has(self.plugins.balance) || !has(self.plugins.balance.enabled)
                      || self.plugins.balance.enabled.all(name, has(self.pluginConfig) && self.pluginConfig.exists(c,
                      c.name == name))'
                    message: each plugin enabled under balance needs an entry here; one with only its name will
                      do
                    fieldPath: .pluginConfig
                  - rule: '!(has(self.objectives) && size(self.objectives) > 0) || !has(self.plugins) || !((has(self.plugins.deschedule)
                      && (has(self.plugins.deschedule.enabled) && size(self.plugins.deschedule.enabled) > 0)) ||
                      (has(self.plugins.balance) && (has(self.plugins.balance.enabled) && size(self.plugins.balance.enabled)
                      > 0)))'
                    message: list objectives or enable plugins, not both; plugins can have a profile of their own
                    fieldPath: .objectives
                maxItems: 32
                type: array
              nodeSelector:
                description: The nodes whose pods may be evicted, such as pool=general.
                maxLength: 4096
                type: string
              maxNoOfPodsToEvictPerNode:
                maximum: 9007199254740992
                minimum: 0
                type: integer
                description: The most evictions from one node in a cycle.
              maxNoOfPodsToEvictPerNamespace:
                maximum: 9007199254740992
                minimum: 0
                type: integer
                description: The most evictions from one namespace in a cycle.
              maxNoOfPodsToEvictTotal:
                maximum: 9007199254740992
                minimum: 0
                type: integer
                description: The most evictions in a cycle.
              budgets:
                description: Limits on evictions over a sliding period. All of them hold at once.
                items:
                  type: object
                  properties:
                    per:
                      description: Whether each workload, each namespace or the whole policy has this budget.
                      enum:
                      - Workload
                      - Namespace
                      - Policy
                      type: string
                      maxLength: 128
                    max:
                      description: 'The most evictions: a count, or a percentage of the replicas, rounded down but
                        at least 1 unless it is 0%.

                        A workload with a HorizontalPodAutoscaler counts at its minReplicas.'
                      minimum: 0
                      pattern: ^(100|[1-9]?[0-9])%$
                      x-kubernetes-int-or-string: true
                    every:
                      description: The length of the sliding period, such as 24h.
                      maxLength: 32
                      pattern: "^(0|(([0-9]{1,6}(?:\\.[0-9]{1,9})?)(ns|us|\xB5s|ms|s|m|h))+)$"
                      type: string
                  required:
                  - per
                  - max
                  - every
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - rule: duration(self.every) >= duration('1s') && duration(self.every) <= duration('8784h')
                    message: must be from 1s to 8784h, which is a year
                    fieldPath: .every
                maxItems: 8
                type: array
              gracePeriodSeconds:
                maximum: 9007199254740992
                minimum: 0
                type: integer
                description: Replaces the evicted pods' own grace period.
              evictionFailureEventNotification:
                description: 'Leave a Warning event on a pod when a limit or the API refuses its eviction. Default:
                  false.'
                type: boolean
              metricsCollector:
                type: object
                properties:
                  enabled:
                    description: 'Older way to list KubernetesMetrics in metricsProviders. Default: false.'
                    type: boolean
                x-kubernetes-preserve-unknown-fields: true
                description: Older form of metricsProviders.
              metricsProviders:
                description: The sources of measured load.
                items:
                  type: object
                  properties:
                    source:
                      description: The kind of source.
                      enum:
                      - KubernetesMetrics
                      - Prometheus
                      type: string
                      maxLength: 128
                    prometheus:
                      type: object
                      properties:
                        url:
                          description: The server's address, without a user name or password.
                          maxLength: 2048
                          pattern: ^https?://[^/@ ]+(/[^ ]*)?$
                          type: string
                        authToken:
                          type: object
                          properties:
                            secretReference:
                              type: object
                              properties:
                                namespace:
                                  description: Must be the operator's own namespace.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                name:
                                  description: The Secret's name.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                              required:
                              - namespace
                              - name
                              x-kubernetes-preserve-unknown-fields: true
                              description: The Secret that holds the bearer token, under the key prometheusAuthToken.
                          required:
                          - secretReference
                          x-kubernetes-preserve-unknown-fields: true
                          description: Without it, no token is sent unless the operator's --send-token-to names
                            this address.
                        basicAuth:
                          type: object
                          properties:
                            secretReference:
                              type: object
                              properties:
                                namespace:
                                  description: Must be the operator's own namespace.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                                name:
                                  description: The Secret's name.
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                              required:
                              - namespace
                              - name
                              x-kubernetes-preserve-unknown-fields: true
                              description: The Secret that holds the keys username and password.
                          required:
                          - secretReference
                          x-kubernetes-preserve-unknown-fields: true
                          description: A user name and password, in place of a token.
                        headers:
                          additionalProperties:
                            maxLength: 1024
                            pattern: ^[ -~]*$
                            type: string
                          description: Sent with each query, such as X-Scope-OrgID for Mimir. Whoever can read the
                            policy can read these.
                          maxProperties: 16
                          type: object
                        caBundle:
                          description: PEM certificates to trust in place of the system's.
                          maxLength: 65536
                          type: string
                      required:
                      - url
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - rule: '!(has(self.authToken) && has(self.basicAuth))'
                        message: set authToken or basicAuth, not both
                        fieldPath: .basicAuth
                      description: The server, for Prometheus.
                  required:
                  - source
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - rule: self.source != 'Prometheus' || has(self.prometheus)
                    message: is required for the source Prometheus
                    fieldPath: .prometheus
                maxItems: 2
                type: array
              interval:
                description: 'The time from the start of one cycle to the start of the next. Default: 5m.'
                maxLength: 32
                pattern: "^(0|(([0-9]{1,6}(?:\\.[0-9]{1,9})?)(ns|us|\xB5s|ms|s|m|h))+)$"
                type: string
              triggers:
                description: What starts a cycle early. Such a cycle shares the limits of the interval that it falls
                  in.
                items:
                  enum:
                  - NodeChanged
                  - PodUnschedulable
                  - MoveFinished
                  type: string
                  maxLength: 128
                maxItems: 3
                type: array
              dryRun:
                description: 'Plan and report, but evict nothing. Default: false.'
                type: boolean
              suspend:
                description: 'Run no cycles. Default: false.'
                type: boolean
              windows:
                description: Evict only inside one of these. Empty means at any time.
                items:
                  type: object
                  properties:
                    schedule:
                      description: When it opens, as five cron fields.
                      maxLength: 320
                      type: string
                    duration:
                      description: How long it stays open, in elapsed time.
                      maxLength: 32
                      pattern: "^(0|(([0-9]{1,6}(?:\\.[0-9]{1,9})?)(ns|us|\xB5s|ms|s|m|h))+)$"
                      type: string
                    timeZone:
                      description: 'The schedule''s IANA time zone. Default: UTC.'
                      maxLength: 320
                      type: string
                  required:
                  - schedule
                  - duration
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - rule: '!has(self.duration) || duration(self.duration) >= duration(''1s'')'
                    message: must be at least 1s
                    fieldPath: .duration
                maxItems: 32
                type: array
              safeguards:
                type: object
                properties:
                  enabled:
                    description: 'False decides as upstream does, less its mistakes. Default: true.'
                    type: boolean
                  maxUnavailablePerWorkload:
                    description: 'How much of a workload may be unavailable: a count or a percentage, rounded down,
                      at least 1. Default: 25%.'
                    minimum: 0
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                  maxInFlight:
                    description: 'The most moves that are open at once, in all policies. No namespace or policy
                      may hold them all. Default: 20.'
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  singleReplica:
                    description: 'What to do with a workload''s last Ready pod. Surge starts a Deployment''s new
                      pod first. Default: Skip.'
                    enum:
                    - Skip
                    - Evict
                    - Surge
                    type: string
                    maxLength: 128
                  alwaysSurge:
                    description: 'Move every pod that can have a surge by one, a workload''s last Ready pod included.
                      Default: false.'
                    type: boolean
                  assumeNodeProvisioning:
                    description: 'Let a pod that breaks a hard rule go without a place, one at a time: an autoscaler
                      will make room. Default: false.'
                    type: boolean
                  moveBatchPods:
                    description: 'Move running pods whose restartPolicy is Never or OnFailure. Default: false.'
                    type: boolean
                  moveDuringRollouts:
                    description: 'Evict from workloads that have live pods of two revisions. A pod that would change
                      its revision still stays. Default: false.'
                    type: boolean
                  extraOwnerKinds:
                    description: Other kinds of direct owner that replace an evicted pod, such as CloneSet or VirtualMachineInstance.
                    items:
                      maxLength: 320
                      type: string
                    maxItems: 512
                    type: array
                  maxUnhealthyNodes:
                    description: 'Moves stop while more nodes than this, and more than one, are NotReady or cordoned.
                      Default: 30%.'
                    minimum: 0
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                  settleTime:
                    description: 'How long moves stay stopped after that. Default: 5m.'
                    maxLength: 32
                    pattern: "^(0|(([0-9]{1,6}(?:\\.[0-9]{1,9})?)(ns|us|\xB5s|ms|s|m|h))+)$"
                    type: string
                  schedulingTimeout:
                    description: 'How long a replacement has to be created and placed, after the old pod''s grace
                      period. Default: 2m.'
                    maxLength: 32
                    pattern: "^(0|(([0-9]{1,6}(?:\\.[0-9]{1,9})?)(ns|us|\xB5s|ms|s|m|h))+)$"
                    type: string
                  provisioningTimeout:
                    description: 'The same, for a pod that waits for a new node. Default: 15m.'
                    maxLength: 32
                    pattern: "^(0|(([0-9]{1,6}(?:\\.[0-9]{1,9})?)(ns|us|\xB5s|ms|s|m|h))+)$"
                    type: string
                  readyTimeout:
                    description: 'How long a placed replacement has to become Ready. Default: 10m.'
                    maxLength: 32
                    pattern: "^(0|(([0-9]{1,6}(?:\\.[0-9]{1,9})?)(ns|us|\xB5s|ms|s|m|h))+)$"
                    type: string
                  initialBackoff:
                    description: 'How long a workload is left alone after an eviction went badly. It doubles each
                      time. Default: 10m.'
                    maxLength: 32
                    pattern: "^(0|(([0-9]{1,6}(?:\\.[0-9]{1,9})?)(ns|us|\xB5s|ms|s|m|h))+)$"
                    type: string
                  maxBackoff:
                    description: 'The longest that wait gets. Default: 6h.'
                    maxLength: 32
                    pattern: "^(0|(([0-9]{1,6}(?:\\.[0-9]{1,9})?)(ns|us|\xB5s|ms|s|m|h))+)$"
                    type: string
                  haltAfterFailures:
                    description: 'Pending or Failed outcomes in this many workloads halt their namespace, and in
                      this many namespaces, all. Default: 3.'
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  maxRecurrences:
                    description: 'How often a cured problem may come back before we leave it alone. Default: 3.'
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  recurrenceWindow:
                    description: 'How long a cure is remembered, and so how long such a problem is left alone. Default:
                      6h.'
                    maxLength: 32
                    pattern: "^(0|(([0-9]{1,6}(?:\\.[0-9]{1,9})?)(ns|us|\xB5s|ms|s|m|h))+)$"
                    type: string
                  deletionCandidateAge:
                    description: 'How long an autoscaler''s deletion candidate takes a pod only for a drain, a broken
                      rule or availability. Default: 30m.'
                    maxLength: 32
                    pattern: "^(0|(([0-9]{1,6}(?:\\.[0-9]{1,9})?)(ns|us|\xB5s|ms|s|m|h))+)$"
                    type: string
                  goalTimeout:
                    description: 'Give up work that takes several cycles, such as emptying a node, after this long
                      without progress. Default: 1h.'
                    maxLength: 32
                    pattern: "^(0|(([0-9]{1,6}(?:\\.[0-9]{1,9})?)(ns|us|\xB5s|ms|s|m|h))+)$"
                    type: string
                x-kubernetes-preserve-unknown-fields: true
                description: What keeps workloads available and evictions useful.
              steering:
                type: object
                properties:
                  mode:
                    description: 'SoftTaint holds a PreferNoSchedule taint on the nodes that a replacement must
                      avoid. Default: Disabled.'
                    enum:
                    - Disabled
                    - SoftTaint
                    type: string
                    maxLength: 128
                  maxNodes:
                    description: 'The most nodes to taint for one move, or to empty at once. Default: 50.'
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  scaleDown:
                    description: 'The operator sets pod-deletion-cost on autoscaled replicas, so that a scale-down
                      removes the right ones. Default: false.'
                    type: boolean
                x-kubernetes-preserve-unknown-fields: true
                description: Whether to steer the scheduler where it would undo a move.
              costs:
                type: object
                properties:
                  currency:
                    description: 'Only for showing amounts. Default: USD.'
                    maxLength: 16
                    minLength: 1
                    type: string
                  perHour:
                    additionalProperties:
                      maximum: 1000000000000.0
                      minimum: 0
                      type: number
                    description: The price of a core, a GiB or a device, by resource. Yours replace the whole default,
                      which is a rough list.
                    maxProperties: 32
                    type: object
                  spotFactor:
                    description: The share of that price which a spot or preemptible node costs.
                    maximum: 1
                    minimum: 0
                    type: number
                  nodes:
                    description: Exact prices. The first that selects a node holds.
                    items:
                      type: object
                      properties:
                        nodeSelector:
                          description: The nodes, such as node.kubernetes.io/instance-type=m6i.xlarge.
                          maxLength: 4096
                          type: string
                        perHour:
                          description: What each of them costs. spotFactor does not apply to it.
                          maximum: 1000000000000.0
                          minimum: 0
                          type: number
                      required:
                      - nodeSelector
                      - perHour
                      x-kubernetes-preserve-unknown-fields: true
                    maxItems: 512
                    type: array
                x-kubernetes-preserve-unknown-fields: true
                description: What a node costs, so that consolidation frees the nodes that save the most.
              schedulers:
                additionalProperties:
                  enum:
                  - Spreading
                  - Packing
                  type: string
                  maxLength: 128
                description: How each scheduler scores, by name. default-scheduler and GKE's packing scheduler are
                  built in.
                maxProperties: 32
                type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - rule: '!has(self.interval) || duration(self.interval) >= duration(''1s'')'
              message: must be at least 1s
              fieldPath: .interval
            - rule: '!has(self.safeguards) || !has(self.safeguards.enabled) || self.safeguards.enabled || !has(self.profiles)
                || self.profiles.all(p, !has(p.objectives) || size(p.objectives) == 0)'
              message: objectives rest on the forecast, so they need the safeguards enabled
              fieldPath: .safeguards
            - rule: '!has(self.metricsProviders) || size(self.metricsProviders) < 2 || self.metricsProviders[0].source
                != self.metricsProviders[1].source'
              message: names a source twice
              fieldPath: .metricsProviders
            - rule: '!(has(self.metricsCollector) && has(self.metricsCollector.enabled) && self.metricsCollector.enabled
                && has(self.metricsProviders) && self.metricsProviders.exists(p, p.source == ''KubernetesMetrics''))'
              message: list KubernetesMetrics in metricsProviders or enable the older metricsCollector, not both
              fieldPath: .metricsCollector
            description: What to evict, when, and within which limits.
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this status is about.
              mode:
                type: string
                description: Active, DryRun, Suspended or Paused.
              summary:
                type: string
                description: The policy's state, or its last cycle, in one sentence.
              conditions:
                description: Ready; Stalled (a bad policy); Degraded (an input or a right is missing); Halted; Paused;
                  Churning.
                items:
                  type: object
                  properties:
                    type:
                      description: Ready, Stalled, Degraded, Halted, Paused or Churning.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    reason:
                      description: The cause, as an identifier.
                      type: string
                    message:
                      description: The cause, in words.
                      type: string
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    observedGeneration:
                      type: integer
                      description: The generation of the spec that it is about.
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                type: array
              nextWindow:
                format: date-time
                type: string
                description: When the next window opens, while all are closed.
              lastCycle:
                type: object
                properties:
                  startTime:
                    description: When it started.
                    format: date-time
                    type: string
                  trigger:
                    type: string
                    description: 'What started it: Interval, NodeChanged, PodUnschedulable or MoveFinished.'
                  durationSeconds:
                    description: The time for the snapshot and planning, without waiting for evictions.
                    type: number
                  evicted:
                    description: Evictions made so far; in a dry run, the number planned.
                    type: integer
                  planned:
                    description: Evictions planned.
                    type: integer
                  summary:
                    description: The cycle in one sentence.
                    type: string
                  strategies:
                    description: Each strategy's result.
                    items:
                      type: object
                      properties:
                        profile:
                          description: The profile.
                          type: string
                        name:
                          description: The strategy.
                          type: string
                        evicted:
                          description: Its evictions; in a dry run, the number planned.
                          type: integer
                        summary:
                          description: What it found, in one sentence.
                          type: string
                      required:
                      - profile
                      - name
                      - evicted
                      - summary
                    type: array
                  spared:
                    description: The pods that a strategy wanted and could not have, by reason.
                    items:
                      type: object
                      properties:
                        reason:
                          description: Why they were spared.
                          type: string
                        count:
                          description: How many pods.
                          type: integer
                        examples:
                          description: A few of them, as namespace/name.
                          items:
                            type: string
                          type: array
                        message:
                          description: The particulars of the first example.
                          type: string
                        hint:
                          description: The setting that would change this.
                          type: string
                      required:
                      - reason
                      - count
                      - examples
                      - hint
                    type: array
                  notes:
                    description: Warnings about the cluster or the policy.
                    items:
                      type: string
                    type: array
                  moves:
                    description: The first planned evictions, with their expected destinations.
                    items:
                      type: string
                    type: array
                required:
                - startTime
                - durationSeconds
                - evicted
                description: The latest cycle.
              findings:
                description: What was wrong with the cluster at the start of that cycle, the most important first.
                  Needs objectives.
                items:
                  type: object
                  properties:
                    kind:
                      description: As advise names it, such as AllOnOneNode.
                      type: string
                    count:
                      description: How many cases.
                      type: integer
                    examples:
                      description: The worst few.
                      items:
                        type: string
                      type: array
                  required:
                  - kind
                  - count
                type: array
              nodes:
                description: The most extreme nodes at the start of that cycle.
                items:
                  type: object
                  properties:
                    name:
                      description: The node.
                      type: string
                    class:
                      description: Overutilized, Underutilized, Appropriate, Unmeasured or Unjudged.
                      type: string
                    judgedBy:
                      type: string
                      description: 'Which figure the policy judges: requested or used.'
                    requested:
                      additionalProperties:
                        type: number
                      description: Its pods' requests, in percent of allocatable.
                      type: object
                    used:
                      additionalProperties:
                        type: number
                      type: object
                      description: Its measured load in percent, as kubectl top shows it.
                  required:
                  - name
                  - class
                  - requested
                type: array
              freedNodes:
                description: Nodes that consolidation emptied and that still exist.
                items:
                  type: string
                type: array
              savings:
                type: object
                properties:
                  currency:
                    description: That of spec.costs.
                    type: string
                  freedNodes:
                    description: Nodes that consolidation emptied and that still exist.
                    type: integer
                  freedPerHour:
                    description: What they will save once they are removed. One that its autoscaler would have drained
                      anyway saves nothing.
                    type: number
                  removedNodes:
                    description: Freed nodes that were then removed, net of nodes added since.
                    type: integer
                  removedPerHour:
                    description: What those cost, net of nodes added since.
                    type: number
                  estimated:
                    description: False only when spec.costs.nodes gives an exact price for every node that the policy
                      sees.
                    type: boolean
                required:
                - currency
                - freedNodes
                - freedPerHour
                - removedNodes
                - removedPerHour
                - estimated
                description: What consolidation has bought.
              heldNodes:
                description: Underutilized nodes that consolidation cannot free.
                items:
                  type: object
                  properties:
                    name:
                      description: The node.
                      type: string
                    pod:
                      description: The pod that holds it.
                      type: string
                    reason:
                      description: Why that pod cannot move.
                      type: string
                    message:
                      description: The particulars.
                      type: string
                  required:
                  - name
                  - pod
                  - reason
                  - message
                type: array
              waitingPods:
                description: Unschedulable pods that room is being, was, or cannot be made for.
                items:
                  type: object
                  properties:
                    pod:
                      description: The pod, as namespace/name.
                      type: string
                    state:
                      description: MakingRoom, Running or OutOfReach.
                      type: string
                    node:
                      description: The node on which room is made.
                      type: string
                    message:
                      description: The particulars.
                      type: string
                  required:
                  - pod
                  - state
                  - node
                  - message
                type: array
              omitted:
                additionalProperties:
                  type: integer
                description: For each list about the last cycle that was cut short, how many entries it leaves out.
                type: object
              recentEvictions:
                description: The latest evictions, newest first.
                items:
                  type: object
                  properties:
                    id:
                      description: The same id as in the log.
                      type: string
                    pod:
                      description: The pod, as namespace/name.
                      type: string
                    strategy:
                      description: The strategy that wanted it.
                      type: string
                    from:
                      description: The node that it left.
                      type: string
                    to:
                      type: string
                      description: Where its replacement landed; until then, where it is expected.
                    outcome:
                      description: InProgress, Moved, Restarted, Removed, Returned, Pending or Failed.
                      type: string
                    message:
                      type: string
                      description: What went wrong, and until when the workload is left alone.
                    time:
                      description: When it was evicted.
                      format: date-time
                      type: string
                  required:
                  - pod
                  - strategy
                  - from
                  - outcome
                  - time
                type: array
              totals:
                type: object
                properties:
                  evicted:
                    description: All evictions since the policy was created. Dry runs do not count.
                    type: integer
                  outcomes:
                    additionalProperties:
                      type: integer
                    description: What became of them.
                    type: object
                description: Counts over the policy's life.
            description: What the policy last did, and why.
