# The rights to patch nodes, confined to one PreferNoSchedule taint, and pods, confined to a deletion cost of our own.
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ranking.descheduler-operator.io
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE], resources: [pods]}
  matchConditions:
    - name: is-the-operator
      expression: request.userInfo.username == 'system:serviceaccount:descheduler-operator:descheduler-operator'
    # Where deploy/surge is applied, its own policy judges every other change.
    - name: is-not-surging
      expression: |-
        ['controller.kubernetes.io/pod-deletion-cost', 'descheduler-operator.io/rank'].exists(
          k, object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k])
        || !authorizer.requestResource.check('detach').allowed()
  variables:
    - name: ours
      expression: "['controller.kubernetes.io/pod-deletion-cost', 'descheduler-operator.io/rank']"
    - name: annotations
      expression: "has(object.metadata.annotations) ? object.metadata.annotations : {}"
    - name: oldAnnotations
      expression: "has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}"
    - name: values
      expression: "variables.ours.map(k, k in variables.annotations ? string(variables.annotations[k]) : 'none')"
    - name: oldValues
      expression: "variables.ours.map(k, k in variables.oldAnnotations ? string(variables.oldAnnotations[k]) : 'none')"
    # Each entry is a part of the new object, the same part of the old one, and the keys in it that may differ.
    - name: parts
      expression: |-
        [[dyn(object.metadata), dyn(oldObject.metadata), dyn(['managedFields', 'resourceVersion', 'annotations'])],
         [dyn(variables.annotations), dyn(variables.oldAnnotations), dyn(variables.ours)]]
  validations:
    - message: descheduler-operator may change nothing on a pod but its deletion cost
      expression: |-
        object.spec == oldObject.spec
        && variables.parts.all(p, p[0].all(k, k in p[2] || (k in p[1] && p[0][k] == p[1][k]))
                               && p[1].all(k, k in p[2] || k in p[0]))
    - message: descheduler-operator may not change a deletion cost that someone else set
      expression: variables.oldValues[0] in ['none', variables.oldValues[1]]
    - message: descheduler-operator's deletion cost must be small, positive and repeated in descheduler-operator.io/rank
      expression: variables.values[0] == variables.values[1] && variables.values[0].matches('^(none|[1-9][0-9]{0,6})$')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ranking.descheduler-operator.io
spec:
  policyName: ranking.descheduler-operator.io
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: descheduler-operator-steering
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  # No request has the verb `rank`. It tells the operator, and the policy of deploy/surge, that this file is applied.
  - {apiGroups: [""], resources: [pods], verbs: [patch, rank]}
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
