# The right to patch Deployments, confined to one annotation of the pod template.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: surge.descheduler-operator.io
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: ["*"], operations: [UPDATE], resources: [deployments]}
  matchConditions:
    - name: is-the-operator
      expression: request.userInfo.username == 'system:serviceaccount:descheduler-operator:descheduler-operator'
  variables:
    - name: template
      expression: dyn(object.spec.template.metadata)
    - name: oldTemplate
      expression: dyn(oldObject.spec.template.metadata)
    # Each entry is a part of the new object, the same part of the old one, and the keys in it that may differ.
    - name: parts
      expression: |-
        [[dyn(object.metadata), dyn(oldObject.metadata), dyn(['managedFields', 'resourceVersion', 'generation'])],
         [dyn(object.spec), dyn(oldObject.spec), dyn(['template'])],
         [dyn(object.spec.template), dyn(oldObject.spec.template), dyn(['metadata'])],
         [variables.template, variables.oldTemplate, dyn(['annotations'])],
         [dyn(has(variables.template.annotations) ? variables.template.annotations : {}),
          dyn(has(variables.oldTemplate.annotations) ? variables.oldTemplate.annotations : {}),
          dyn(['descheduler-operator.io/moved-at'])]]
  validations:
    - message: descheduler-operator may change only the pod template's annotation descheduler-operator.io/moved-at
      expression: |-
        variables.parts.all(p, p[0].all(k, k in p[2] || (k in p[1] && p[0][k] == p[1][k]))
                            && p[1].all(k, k in p[2] || k in p[0]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: surge.descheduler-operator.io
spec:
  policyName: surge.descheduler-operator.io
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: descheduler-operator-surge
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: descheduler-operator-surge
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: descheduler-operator-surge}
subjects:
  - kind: ServiceAccount
    name: descheduler-operator
    namespace: descheduler-operator
