{{- $isSystem := hasPrefix "system-" (.Values.priorityClassName | default "") }}
{{- if and $isSystem (ne (include "descheduler-operator.namespace" .) "kube-system") (dig "resourceQuota" "enabled" true .Values.AsMap) }}
{{- $quota := include "descheduler-operator.base" (list . "quota.yaml") | fromJsonArray | first }}
{{- $_ := set (first $quota.spec.scopeSelector.matchExpressions) "values" (list .Values.priorityClassName) }}
{{ toYaml $quota }}
{{- end }}
