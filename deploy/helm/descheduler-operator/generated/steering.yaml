# Written by `make generate`.
# The right to patch nodes, confined to one PreferNoSchedule taint.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: steering.descheduler-operator.io
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: is-the-operator
      expression: request.userInfo.username == 'system:serviceaccount:descheduler-operator:descheduler-operator'
  variables:
    # Each entry is a part of the new object, the same part of the old one, and the keys in it that may differ.
    - name: parts
      expression: |-
        [[dyn(object.metadata), dyn(oldObject.metadata), dyn(['managedFields', 'resourceVersion', 'generation'])],
         [dyn(object.spec), dyn(oldObject.spec), dyn(['taints'])]]
    - name: taints
      expression: "has(object.spec.taints) ? object.spec.taints : []"
    - name: oldTaints
      expression: "has(oldObject.spec.taints) ? oldObject.spec.taints : []"
  validations:
    - message: descheduler-operator may change nothing on a node but its taints
      expression: |-
        variables.parts.all(p, p[0].all(k, k in p[2] || (k in p[1] && p[0][k] == p[1][k]))
                            && p[1].all(k, k in p[2] || k in p[0]))
    - message: descheduler-operator may change no taint but its own
      expression: |-
        variables.taints.filter(t, t.key != 'descheduler-operator.io/steering')
        == variables.oldTaints.filter(t, t.key != 'descheduler-operator.io/steering')
    - message: descheduler-operator's taint must have the effect PreferNoSchedule
      expression: variables.taints.all(t, t.key != 'descheduler-operator.io/steering' || t.effect == 'PreferNoSchedule')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: steering.descheduler-operator.io
spec:
  policyName: steering.descheduler-operator.io
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: descheduler-operator-steering
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: descheduler-operator-steering
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: descheduler-operator-steering}
subjects:
  - kind: ServiceAccount
    name: descheduler-operator
    namespace: descheduler-operator
