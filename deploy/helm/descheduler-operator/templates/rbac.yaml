{{ include "descheduler-operator.manifest" (list . "rbac.yaml") }}
{{- if .Values.steering.enabled }}
---
{{ include "descheduler-operator.manifest" (list . "steering.yaml") }}
{{- end }}
{{- if .Values.surge.enabled }}
---
{{ include "descheduler-operator.manifest" (list . "surge.yaml") }}
{{- end }}
