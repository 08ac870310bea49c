{{- if and .Values.crds.enabled (not (include "descheduler-operator.asUpstream" .)) }}
{{- range list "deschedulerpolicies.yaml" "evictionrecords.yaml" "known-keys.yaml" }}
{{- range include "descheduler-operator.base" (list $ .) | fromJsonArray }}
{{- if eq .kind "CustomResourceDefinition" }}
{{- $_ := set .metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
