apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crds
  - namespace.yaml
  - quota.yaml
  - rbac.yaml
  - operator.yaml
images:
  - name: descheduler-operator
    newName: descheduler-operator # your registry's name for the image
    newTag: 0.3.0
