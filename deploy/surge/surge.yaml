# The right to patch pods, confined to detaching a pod from its ReplicaSet and attaching it again.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: surge.descheduler-operator.io
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE, DELETE], resources: [pods]}
  matchConditions:
    - name: is-the-operator
      expression: request.userInfo.username == 'system:serviceaccount:descheduler-operator:descheduler-operator'
    # Where deploy/steering is applied, its own policy judges a change of the deletion cost.
    - name: is-not-ranking
      expression: |-
        request.operation != 'UPDATE'
        || ['controller.kubernetes.io/pod-deletion-cost', 'descheduler-operator.io/rank'].all(
          k, object.metadata.?annotations[?k] == oldObject.metadata.?annotations[?k])
        || !authorizer.requestResource.check('rank').allowed()
  variables:
    - name: labels
      expression: "has(object.metadata.labels) ? object.metadata.labels : {}"
    - name: oldLabels
      expression: "has(oldObject.metadata.labels) ? oldObject.metadata.labels : {}"
    - name: annotations
      expression: "has(object.metadata.annotations) ? object.metadata.annotations : {}"
    - name: owners
      expression: "has(object.metadata.ownerReferences) ? object.metadata.ownerReferences : []"
    - name: oldOwners
      expression: "has(oldObject.metadata.ownerReferences) ? oldObject.metadata.ownerReferences : []"
    - name: controllers
      expression: variables.owners.filter(o, has(o.controller) && o.controller)
    - name: oldControllers
      expression: variables.oldOwners.filter(o, has(o.controller) && o.controller)
    # Each entry is a part of the new object, the same part of the old one, and the keys in it that may differ.
    - name: parts
      expression: |-
        [[dyn(object.metadata), dyn(oldObject.metadata),
          dyn(['managedFields', 'resourceVersion', 'labels', 'annotations', 'ownerReferences'])],
         [dyn(variables.labels), dyn(variables.oldLabels),
          dyn(['pod-template-hash', 'descheduler-operator.io/detached'])],
         [dyn(variables.annotations), dyn(has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}),
          dyn(['descheduler-operator.io/detached-until'])]]
    - name: keepsItsOwners
      expression: |-
        variables.owners.map(o, dyn([o.apiVersion, o.kind, o.name, o.uid]))
        == variables.oldOwners.map(o, dyn([o.apiVersion, o.kind, o.name, o.uid]))
        && variables.owners.map(o, has(o.blockOwnerDeletion) && o.blockOwnerDeletion)
        == variables.oldOwners.map(o, has(o.blockOwnerDeletion) && o.blockOwnerDeletion)
    - name: detaches
      expression: |-
        'pod-template-hash' in variables.oldLabels && !('pod-template-hash' in variables.labels)
        && 'descheduler-operator.io/detached' in variables.labels
        && variables.labels['descheduler-operator.io/detached'] == variables.oldLabels['pod-template-hash']
        && 'descheduler-operator.io/detached-until' in variables.annotations
        && variables.oldControllers.exists(o, o.kind == 'ReplicaSet') && size(variables.controllers) == 0
    # Someone else may have put the hash back already, or given the pod a controller. Both then stay as they are.
    - name: attaches
      expression: |-
        'descheduler-operator.io/detached' in variables.oldLabels
        && !('descheduler-operator.io/detached' in variables.labels)
        && !('descheduler-operator.io/detached-until' in variables.annotations)
        && 'pod-template-hash' in variables.labels
        && variables.labels['pod-template-hash'] == variables.oldLabels[
          'pod-template-hash' in variables.oldLabels ? 'pod-template-hash' : 'descheduler-operator.io/detached']
        && (size(variables.oldControllers) == 0 ? variables.controllers.all(o, o.kind == 'ReplicaSet')
                                                : variables.controllers == variables.oldControllers)
  validations:
    - message: descheduler-operator may only detach a pod from its ReplicaSet, or attach it again
      expression: |-
        request.operation == 'UPDATE' && object.spec == oldObject.spec
        && variables.parts.all(p, p[0].all(k, k in p[2] || (k in p[1] && p[0][k] == p[1][k]))
                               && p[1].all(k, k in p[2] || k in p[0]))
        && variables.keepsItsOwners && (variables.detaches || variables.attaches)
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
  # OpenShift lets only those who may delete a pod change its owner references. The policy above refuses each deletion.
  - {apiGroups: [""], resources: [pods], verbs: [get, patch, delete]}
  # No request has this verb. It tells the policy of deploy/steering that this file is applied.
  - {apiGroups: [""], resources: [pods], verbs: [detach]}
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
