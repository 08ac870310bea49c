# Moves pods off tainted nodes, one-replica Deployments too, with no gap in service. Needs deploy/surge.
# It is a dry run. Read its status, then set dryRun to false.
apiVersion: descheduler-operator.io/v1alpha1
kind: DeschedulerPolicy
metadata:
  name: surge
spec:
  dryRun: true
  triggers: [NodeChanged, MoveFinished]
  budgets:
    - {per: Workload, max: 100%, every: 1h}
  safeguards: {singleReplica: Surge}
  profiles:
    - name: taints
      pluginConfig:
        - name: RemovePodsViolatingNodeTaints
      plugins:
        deschedule: {enabled: [RemovePodsViolatingNodeTaints]}
