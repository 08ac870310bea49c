{{- $files := list "rbac.yaml" }}
{{- if .Values.steering.enabled }}{{ $files = append $files "steering.yaml" }}{{ end }}
{{- if .Values.surge.enabled }}{{ $files = append $files "surge.yaml" }}{{ end }}
{{- $makesRoles := dig "rbac" "create" true .Values.AsMap }}
{{- range $files }}
{{- range include "descheduler-operator.base" (list $ .) | fromJsonArray }}
{{- $isWanted := or $makesRoles (not (hasPrefix "rbac." .apiVersion)) }}
{{- if eq .kind "ServiceAccount" }}
{{- $account := $.Values.serviceAccount | default dict }}
{{- $isWanted = dig "create" true $account }}
{{- $_ := set .metadata "name" (include "descheduler-operator.serviceAccount" $) }}
{{- include "descheduler-operator.fill" (list .metadata (pick $account "annotations")) }}
{{- include "descheduler-operator.fill" (list . (pick $account "automountServiceAccountToken")) }}
{{- end }}
{{- if and (eq .kind "Role") (include "descheduler-operator.asUpstream" $) }}
{{- include "descheduler-operator.confineSecrets" (list $ .) }}
{{- end }}
{{- if $isWanted }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}

{{- if and $makesRoles (include "descheduler-operator.asUpstream" .) (include "descheduler-operator.lease" .) }}
{{- $lease := include "descheduler-operator.lease" . | fromJson }}
{{- $name := printf "%s-lease" (include "descheduler-operator.name" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ quote $name }}
  namespace: {{ get $lease "resource-namespace" | quote }}
  labels: {{ include "descheduler-operator.labels" (list .) }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ get $lease "resource-name" | quote }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ quote $name }}
  namespace: {{ get $lease "resource-namespace" | quote }}
  labels: {{ include "descheduler-operator.labels" (list .) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "descheduler-operator.serviceAccount" . | quote }}
    namespace: {{ include "descheduler-operator.namespace" . | quote }}
{{- end }}
