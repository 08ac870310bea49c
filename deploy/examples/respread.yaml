# Spreads replicas out again after a zone or a node comes back.
# It is a dry run. Read its status, then set dryRun to false.
apiVersion: descheduler-operator.io/v1alpha1
kind: DeschedulerPolicy
metadata:
  name: respread
spec:
  dryRun: true
  triggers: [NodeChanged, MoveFinished]
  budgets:
    - {per: Workload, max: 100%, every: 6h}
  profiles:
    - name: spread
      pluginConfig:
        - name: RemovePodsViolatingTopologySpreadConstraint
          args:
            constraints: [DoNotSchedule, ScheduleAnyway]
        - name: RemoveDuplicates
      plugins:
        balance: {enabled: [RemovePodsViolatingTopologySpreadConstraint, RemoveDuplicates]}
