image:
  repository: descheduler-operator
  tag: "" # by default, the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []
replicas: 1 # with 2, a standby takes over within 20 s
extraArgs: []
resources: {} # merged over the defaults: requests of 100m and 256Mi, and a limit of 1Gi
nodeSelector: {}
tolerations: []
priorityClassName: ""

crds:
  enabled: true # upgraded with the chart, and kept on uninstall
steering:
  enabled: false # the right to taint nodes, for steering.mode: SoftTaint
surge:
  enabled: false # the right to restart Deployments, for safeguards.singleReplica: Surge

policy:
  name: default
  spec: {} # a DeschedulerPolicy's spec; none is made while this is empty

serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false # as a PrometheusRule
  labels: {}
dashboard:
  enabled: false # as a ConfigMap for Grafana's sidecar
  labels: {grafana_dashboard: "1"}
