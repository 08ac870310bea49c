{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: descheduler-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson .Values.serviceMonitor.labels }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: descheduler-operator}
  endpoints:
    - port: http
      honorLabels: true # keeps the evicted pod's namespace
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: descheduler-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson .Values.alerts.labels }}
spec:
  {{- .Files.Get "generated/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: descheduler-operator-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson .Values.dashboard.labels }}
data:
  descheduler-operator.json: {{ .Files.Get "generated/dashboard.json" | quote }}
{{- end }}
