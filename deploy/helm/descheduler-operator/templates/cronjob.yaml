{{- if eq (include "descheduler-operator.kind" .) "CronJob" }}
{{- $pod := include "descheduler-operator.pod" . | fromJson }}
{{- $_ := set $pod.spec "restartPolicy" "Never" }}
{{- $job := dict "template" $pod }}
{{- include "descheduler-operator.fill" (list $job (pick .Values.AsMap "ttlSecondsAfterFinished" "activeDeadlineSeconds")) }}
{{- $spec := dict "schedule" "*/2 * * * *" "concurrencyPolicy" "Forbid" }}
{{- include "descheduler-operator.fill" (list $spec (pick .Values.AsMap
    "schedule" "timeZone" "suspend" "startingDeadlineSeconds" "successfulJobsHistoryLimit" "failedJobsHistoryLimit")) }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "descheduler-operator.metadata" . | nindent 2 }}
  labels: {{ include "descheduler-operator.labels" (list . .Values.cronJobLabels) }}
  {{- with .Values.cronJobAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- toYaml $spec | nindent 2 }}
  jobTemplate:
    metadata:
      labels: {{ include "descheduler-operator.labels" (list . .Values.jobLabels) }}
      {{- with .Values.jobAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- toYaml $job | nindent 6 }}
{{- end }}
