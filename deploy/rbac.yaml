apiVersion: v1
kind: ServiceAccount
metadata:
  name: descheduler-operator
  namespace: descheduler-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: descheduler-operator
rules:
  - apiGroups: [descheduler-operator.io]
    resources: [deschedulerpolicies]
    verbs: [get, list, watch]
  - apiGroups: [descheduler-operator.io]
    resources: [deschedulerpolicies/status]
    verbs: [patch]
  - apiGroups: [descheduler-operator.io]
    resources: [evictionrecords]
    verbs: [create, patch, list, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [metrics.k8s.io]
    resources: [nodes, pods]
    verbs: [list]
  # The rest is what kube-scheduler's decision, or a workload's availability, depends on.
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, services, replicationcontrollers, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceslices]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list, watch]
  - apiGroups: [kubevirt.io]
    resources: [virtualmachineinstances]
    verbs: [list, watch]
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses, podgroups]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csistoragecapacities, csidrivers, csinodes, volumeattachments]
    verbs: [list, watch]
  # These tell which nodes an autoscaler would remove.
  - apiGroups: [karpenter.sh]
    resources: [nodepools, nodeclaims]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: descheduler-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: descheduler-operator}
subjects:
  - kind: ServiceAccount
    name: descheduler-operator
    namespace: descheduler-operator
---
# Whoever holds view, edit or admin in a namespace can read its records. None of them can write one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: descheduler-operator-view
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
  - apiGroups: [descheduler-operator.io]
    resources: [evictionrecords]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: descheduler-operator
  namespace: descheduler-operator
rules:
  # RBAC cannot limit a create to a name.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [descheduler-operator-ledger]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [descheduler-operator-pause]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [descheduler-operator]
    verbs: [get, update]
  # For a policy's Prometheus token or password.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: descheduler-operator
  namespace: descheduler-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: descheduler-operator}
subjects:
  - kind: ServiceAccount
    name: descheduler-operator
    namespace: descheduler-operator
