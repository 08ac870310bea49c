# Removes failed pods and restarts crash-looping ones, on weekday nights.
# It is a dry run. Read its status, then set dryRun to false.
apiVersion: descheduler-operator.io/v1alpha1
kind: DeschedulerPolicy
metadata:
  name: clean-up
spec:
  dryRun: true
  triggers: [MoveFinished]
  budgets:
    - {per: Workload, max: 100%, every: 24h}
  windows:
    - {schedule: "0 2 * * 1-5", duration: 2h, timeZone: Europe/Paris}
  profiles:
    - name: clean
      pluginConfig:
        - name: DefaultEvictor
          args:
            podProtections: {defaultDisabled: [FailedBarePods]}
        - name: RemoveFailedPods
        - name: RemovePodsHavingTooManyRestarts
          args: {podRestartThreshold: 50}
      plugins:
        deschedule: {enabled: [RemoveFailedPods, RemovePodsHavingTooManyRestarts]}
