{{- $documents := include "descheduler-operator.manifest" (list . "operator.yaml") | splitList "\n---\n" }}
{{- $deployment := first $documents | fromYaml }}
{{- $pod := $deployment.spec.template.spec }}
{{- $container := first $pod.containers }}
{{- $_ := set $deployment.spec "replicas" .Values.replicas }}
{{- $_ = set $container "image" (printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion)) }}
{{- $_ = set $container "imagePullPolicy" .Values.image.pullPolicy }}
{{- $_ = set $container "args" (concat $container.args .Values.extraArgs) }}
{{- $_ = mergeOverwrite $container.resources .Values.resources }}
{{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- if $value }}{{ $_ = set $pod $key $value }}{{ end }}
{{- end }}
{{ toYaml $deployment }}
---
{{ last $documents }}
