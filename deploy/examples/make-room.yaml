# Gathers scattered free room for pods that have been unschedulable for five minutes.
# It is a dry run. Read its status, then set dryRun to false.
apiVersion: descheduler-operator.io/v1alpha1
kind: DeschedulerPolicy
metadata:
  name: make-room
spec:
  dryRun: true
  triggers: [PodUnschedulable, MoveFinished]
  budgets: [{per: Workload, max: 100%, every: 24h}]
  profiles:
    - name: room
      pluginConfig:
        - name: MakeRoomForPendingPods
          args: {minPendingSeconds: 300}
      plugins:
        balance: {enabled: [MakeRoomForPendingPods]}
