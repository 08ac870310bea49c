# Written by `make generate`.
# Outside kube-system, GKE admits a pod of a system priority class only where a quota covers that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: descheduler-operator
  namespace: descheduler-operator
spec:
  hard: {pods: 1M} # it is here to permit, so it must not limit others that share the namespace
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}
