{{- if eq (include "descheduler-operator.kind" .) "Deployment" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "descheduler-operator.metadata" . | nindent 2 }}
  labels: {{ include "descheduler-operator.labels" (list .) }}
  {{- with .Values.deploymentAnnotations | default .Values.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if and (include "descheduler-operator.asUpstream" .) (not (include "descheduler-operator.lease" .)) }}
  # Without a lease, the old pod and the new one would both evict.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {{ include "descheduler-operator.selector" . }}
  template:
    {{- include "descheduler-operator.pod" . | fromJson | toYaml | nindent 4 }}
{{- if (.Values.podDisruptionBudget).enabled }}
{{- $budget := dict }}
{{- include "descheduler-operator.fill" (list $budget (pick .Values.podDisruptionBudget "minAvailable" "maxUnavailable" "unhealthyPodEvictionPolicy")) }}
{{- if and (hasKey $budget "minAvailable") (hasKey $budget "maxUnavailable") }}
{{- fail "Set podDisruptionBudget.minAvailable or maxUnavailable, not both." }}
{{- else if not (or (hasKey $budget "minAvailable") (hasKey $budget "maxUnavailable")) }}
{{- $_ := set $budget "maxUnavailable" 1 }}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "descheduler-operator.metadata" . | nindent 2 }}
  labels: {{ include "descheduler-operator.labels" (list .) }}
  {{- with .Values.podDisruptionBudget.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  selector:
    matchLabels: {{ include "descheduler-operator.selector" . }}
  {{- toYaml $budget | nindent 2 }}
{{- end }}
{{- end }}
