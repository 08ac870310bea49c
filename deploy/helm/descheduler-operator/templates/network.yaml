{{- $port := include "descheduler-operator.port" . | int }}
{{- $isWanted := or (dig "service" "enabled" true .Values.AsMap) .Values.serviceMonitor.enabled }}
{{- if and $isWanted $port (eq (include "descheduler-operator.kind" .) "Deployment") }}
{{- $service := include "descheduler-operator.base" (list . "operator.yaml") | fromJsonArray | last }}
{{- if include "descheduler-operator.asUpstream" . }}
{{- $_ := set $service.spec "ports" (list (dict "name" "http-metrics" "port" $port "targetPort" $port)) }}
{{- end }}
{{- include "descheduler-operator.fill" (list $service.spec (pick (.Values.service | default dict) "ipFamilyPolicy" "ipFamilies")) }}
---
{{ toYaml $service }}
{{- end }}
{{- if (.Values.networkPolicy).enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "descheduler-operator.metadata" . | nindent 2 }}
  labels: {{ include "descheduler-operator.labels" (list .) }}
spec:
  podSelector:
    matchLabels: {{ include "descheduler-operator.selector" . }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  {{- if $port }}
  ingress:
    - ports: [{port: {{ $port }}, protocol: TCP}]
      {{- with .Values.networkPolicy.from }}
      from: {{ toJson . }}
      {{- end }}
  {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
