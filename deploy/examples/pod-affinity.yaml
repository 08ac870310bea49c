# Repairs pod affinity and anti-affinity, preferred terms included.
# It is a dry run. Read its status, then set dryRun to false.
apiVersion: descheduler-operator.io/v1alpha1
kind: DeschedulerPolicy
metadata:
  name: pod-affinity
spec:
  dryRun: true
  triggers: [NodeChanged, MoveFinished]
  budgets:
    - {per: Workload, max: 100%, every: 6h}
  profiles:
    - name: affinity
      pluginConfig:
        - name: RemovePodsViolatingPodAffinity
          args: {includePreferred: true}
        - name: RemovePodsViolatingInterPodAntiAffinity
          args: {includePreferred: true}
      plugins:
        deschedule: {enabled: [RemovePodsViolatingPodAffinity, RemovePodsViolatingInterPodAntiAffinity]}
