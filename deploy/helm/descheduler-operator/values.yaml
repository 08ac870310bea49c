# With these values the chart installs the operator, which is idle until it has a DeschedulerPolicy.
# docs/installing.md explains each part.

image:
  repository: descheduler-operator
  tag: "" # by default, the chart's appVersion
  digest: "" # sha256:..., which pins the image
  pullPolicy: IfNotPresent
imagePullSecrets: []
replicas: 1 # with 2, a standby takes over within 20 s

policy:
  name: default
  spec: {} # a DeschedulerPolicy's spec; none is made while this is empty

# The values of kubernetes-sigs/descheduler's chart. Setting any of the first four runs the `descheduler` command on a
# policy file, in place of the operator, and the others then have these defaults.
#
# kind: CronJob # or Deployment
# schedule: "*/2 * * * *"
# deschedulerPolicy: {} # merged over that chart's default policy
# cmdOptions: {v: 3}
# deschedulerPolicyAPIVersion: descheduler/v1alpha2
# deschedulingInterval: 5m # for a Deployment
# leaderElection: {enabled: false}

crds:
  enabled: true # upgraded with the chart, and kept on uninstall
steering:
  enabled: false # the right to taint nodes, for steering.mode: SoftTaint
surge:
  enabled: false # the right to detach pods, for surges and the objective Drains
rbac:
  create: true
serviceAccount:
  create: true
  name: "" # by default, the name of the other objects
  annotations: {}

nameOverride: "" # names the objects, in place of descheduler-operator
fullnameOverride: "" # the same, and it wins
namespaceOverride: ""
commonLabels: {} # on every object, and on the pods
deploymentAnnotations: {}
podLabels: {}
podAnnotations: {}

# These three are merged over the defaults. A null removes one.
resources: {} # requests of 100m and 256Mi, and a limit of 1Gi
podSecurityContext: {} # not root, with the runtime's seccomp profile
securityContext: {} # a read-only file system, no capabilities, no escalation

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
initContainers: []
dnsConfig: {}

nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: [] # by default, replicas prefer different nodes
priorityClassName: system-cluster-critical
resourceQuota:
  enabled: true # outside kube-system, GKE admits a system-* priority class only where a quota covers it

podDisruptionBudget:
  enabled: false # maxUnavailable is 1, unless you set it or minAvailable
networkPolicy:
  enabled: false
  from: [] # who may reach the metrics port; empty means anyone
  egress: # DNS and the API server; add your Prometheus or trace collector
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        - {port: 443, protocol: TCP}
        - {port: 6443, protocol: TCP}

service:
  enabled: true
serviceMonitor:
  enabled: false
  labels: {}
alerts:
  enabled: false # as a PrometheusRule
  labels: {}
dashboard:
  enabled: false # as a ConfigMap for Grafana's sidecar
  labels: {grafana_dashboard: "1"}
