# Moves pods off nodes whose requests are high, while other nodes are nearly empty.
# It is a dry run. Read its status, then set dryRun to false.
apiVersion: descheduler-operator.io/v1alpha1
kind: DeschedulerPolicy
metadata:
  name: balance-requests
spec:
  dryRun: true
  triggers: [NodeChanged, MoveFinished]
  budgets:
    - {per: Workload, max: 100%, every: 6h}
  profiles:
    - name: balance
      pluginConfig:
        - name: LowNodeUtilization
          args:
            thresholds: {cpu: 20, memory: 20}
            targetThresholds: {cpu: 70, memory: 70}
      plugins:
        balance: {enabled: [LowNodeUtilization]}
