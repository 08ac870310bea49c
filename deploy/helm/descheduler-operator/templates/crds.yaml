{{- if .Values.crds.enabled }}
{{- $crd := .Files.Get "generated/deschedulerpolicies.yaml" | fromYaml }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{ toYaml $crd }}
---
{{ .Files.Get "generated/known-keys.yaml" }}
{{- end }}
