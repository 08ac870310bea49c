# Lets teams ask for paced restarts with the restart-schedule annotation, outside kube-system.
# It is a dry run. Read its status, then set dryRun to false.
apiVersion: descheduler-operator.io/v1alpha1
kind: DeschedulerPolicy
metadata:
  name: restart-on-schedule
spec:
  dryRun: true
  interval: 1m
  triggers: [MoveFinished]
  budgets:
    - {per: Workload, max: 100%, every: 6h}
  profiles:
    - name: teams
      pluginConfig:
        - name: RestartOnSchedule
          args:
            namespaces: {exclude: [kube-system]}
      plugins:
        deschedule: {enabled: [RestartOnSchedule]}
