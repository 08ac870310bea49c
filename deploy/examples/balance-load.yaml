# Balances on what kubectl top shows. The scheduler places by requests, so this needs deploy/steering.
# It is a dry run. Read its status, then set dryRun to false.
apiVersion: descheduler-operator.io/v1alpha1
kind: DeschedulerPolicy
metadata:
  name: balance-load
spec:
  dryRun: true
  triggers: [MoveFinished]
  budgets:
    - {per: Workload, max: 100%, every: 6h}
  steering: {mode: SoftTaint}
  metricsProviders: [{source: KubernetesMetrics}]
  profiles:
    - name: load
      pluginConfig:
        - name: LowNodeUtilization
          args:
            metricsUtilization: {source: KubernetesMetrics}
            thresholds: {cpu: 40}
            targetThresholds: {cpu: 75}
      plugins:
        balance: {enabled: [LowNodeUtilization]}
