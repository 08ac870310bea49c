apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deschedulerpolicies.yaml
  - evictionrecords.yaml
  - known-keys.yaml
