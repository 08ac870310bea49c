# Gives each node pool thresholds of its own. Only Deployments move, and a mesh's scratch volumes hold no pod.
# It is a dry run. Read its status, then set dryRun to false.
apiVersion: descheduler-operator.io/v1alpha1
kind: DeschedulerPolicy
metadata:
  name: node-pools
spec:
  dryRun: true
  triggers: [NodeChanged, MoveFinished]
  budgets:
    - {per: Workload, max: 100%, every: 6h}
  profiles:
    - name: general
      pluginConfig:
        - name: DefaultEvictor
          args:
            podProtections:
              config:
                PodsWithLocalStorage: {ignoredVolumeNames: [istio-data], ignoreMemoryBacked: true}
        - name: LowNodeUtilization
          args:
            nodeSelector: pool=general
            ownerKinds: {include: [Deployment]}
            thresholds: {cpu: 20}
            targetThresholds: {cpu: 60}
      plugins:
        balance: {enabled: [LowNodeUtilization]}
    - name: memory-heavy
      pluginConfig:
        - name: LowNodeUtilization
          args:
            nodeSelector: pool=highmem
            namespaces: {exclude: [kube-system]}
            thresholds: {memory: 40}
            targetThresholds: {memory: 85}
      plugins:
        balance: {enabled: [LowNodeUtilization]}
