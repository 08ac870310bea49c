# Empties lightly used nodes for an autoscaler to remove. Under the default scheduler it needs deploy/steering.
# It is a dry run. Read its status, then set dryRun to false.
apiVersion: descheduler-operator.io/v1alpha1
kind: DeschedulerPolicy
metadata:
  name: bin-pack
spec:
  dryRun: true
  triggers: [MoveFinished]
  budgets: [{per: Workload, max: 100%, every: 24h}]
  steering: {mode: SoftTaint}
  profiles:
    - name: pack
      pluginConfig:
        - name: HighNodeUtilization
          args:
            thresholds: {cpu: 30, memory: 30}
      plugins:
        balance: {enabled: [HighNodeUtilization]}
