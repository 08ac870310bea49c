{{- $monitor := .Values.serviceMonitor }}
{{- if and $monitor.enabled (eq (include "descheduler-operator.kind" .) "Deployment") }}
{{- /* honorLabels keeps the evicted pod's namespace. */}}
{{- $endpoint := dict "port" "http" "honorLabels" true }}
{{- include "descheduler-operator.fill" (list $endpoint (pick $monitor "honorLabels" "interval" "relabelings" "metricRelabelings")) }}
{{- if include "descheduler-operator.asUpstream" . }}
{{- $tls := dict "insecureSkipVerify" true }}
{{- include "descheduler-operator.fill" (list $tls (pick $monitor "insecureSkipVerify" "serverName")) }}
{{- include "descheduler-operator.fill" (list $endpoint (dict "port" "http-metrics" "scheme" "https" "tlsConfig" $tls)) }}
{{- end }}
---
apiVersion: {{ $monitor.apiVersion | default "monitoring.coreos.com/v1" }}
kind: ServiceMonitor
metadata:
  name: {{ include "descheduler-operator.name" . | quote }}
  namespace: {{ $monitor.namespace | default (include "descheduler-operator.namespace" .) | quote }}
  labels: {{ include "descheduler-operator.labels" (list . $monitor.additionalLabels $monitor.labels) }}
spec:
  namespaceSelector:
    matchNames: [{{ include "descheduler-operator.namespace" . | quote }}]
  selector:
    matchLabels: {{ include "descheduler-operator.selector" . }}
  endpoints:
    {{- tpl (toYaml (list $endpoint)) . | nindent 4 }}
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "descheduler-operator.metadata" . | nindent 2 }}
  labels: {{ include "descheduler-operator.labels" (list . .Values.alerts.labels) }}
spec:
  {{- .Files.Get "generated/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-dashboard" (include "descheduler-operator.name" .) | quote }}
  namespace: {{ include "descheduler-operator.namespace" . | quote }}
  labels: {{ include "descheduler-operator.labels" (list . .Values.dashboard.labels) }}
data:
  descheduler-operator.json: {{ .Files.Get "generated/dashboard.json" | quote }}
{{- end }}
