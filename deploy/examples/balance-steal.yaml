# Balances on node-exporter's CPU, time stolen by the hypervisor included. Needs deploy/steering.
# It is a dry run. Read its status, then set dryRun to false.
apiVersion: descheduler-operator.io/v1alpha1
kind: DeschedulerPolicy
metadata:
  name: balance-steal
spec:
  dryRun: true
  triggers: [MoveFinished]
  budgets:
    - {per: Workload, max: 100%, every: 6h}
  steering: {mode: SoftTaint}
  metricsProviders:
    - source: Prometheus
      prometheus: {url: "http://prometheus-operated.monitoring.svc:9090"}
  profiles:
    - name: steal
      pluginConfig:
        - name: LowNodeUtilization
          args:
            metricsUtilization:
              source: Prometheus
              prometheus: {preset: CPU}
            thresholds: {MetricResource: 40}
            targetThresholds: {MetricResource: 80}
      plugins:
        balance: {enabled: [LowNodeUtilization]}
