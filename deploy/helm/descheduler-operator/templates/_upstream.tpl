{{/* What the values of upstream's chart become: a policy file, and the flags of `descheduler`. */}}

{{- define "descheduler-operator.policyFile" -}}
{{- if .Values.policy.spec -}}
apiVersion: descheduler-operator.io/v1alpha1
kind: DeschedulerPolicy
{{ toYaml (dict "metadata" (dict "name" .Values.policy.name) "spec" .Values.policy.spec) }}
{{- else -}}
{{- $given := .Values.deschedulerPolicy | default dict -}}
{{- $isOlder := and (kindIs "map" $given.strategies) (not $given.profiles) -}}
{{- $version := .Values.deschedulerPolicyAPIVersion | default (ternary "descheduler/v1alpha1" "descheduler/v1alpha2" $isOlder) -}}
{{- $policy := get (.Files.Get "generated/upstream-defaults.yaml" | fromYaml) $version -}}
{{- include "descheduler-operator.merge" (list $policy $given) -}}
apiVersion: {{ $version }}
kind: DeschedulerPolicy
{{ if $policy }}{{ tpl (toYaml $policy) . }}{{ end }}
{{- end -}}
{{- end -}}

{{/* The lease's flags, without their common start, as JSON. Empty without leader election. */}}
{{- define "descheduler-operator.lease" -}}
{{- with .Values.leaderElection -}}
{{- if and .enabled (eq (include "descheduler-operator.kind" $) "Deployment") -}}
{{- $lease := dict "resource-name" "descheduler" "resource-namespace" "kube-system" -}}
{{- include "descheduler-operator.fill" (list $lease (dict
    "lease-duration" .leaseDuration "renew-deadline" .renewDeadline "retry-period" .retryPeriod
    "resource-lock" .resourceLock "resource-name" .resourceName
    "resource-namespace" (.resourceNamescape | default .resourceNamespace))) -}}
{{- toJson $lease -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{- define "descheduler-operator.flags" -}}
- --policy-config-file=/policy-dir/policy.yaml
{{- if eq (include "descheduler-operator.kind" .) "Deployment" }}
- --descheduling-interval={{ .Values.deschedulingInterval | default (.Values.policy.spec).interval | default "5m" }}
{{- end }}
{{- with include "descheduler-operator.lease" . }}
- --leader-elect
{{- range $name, $value := fromJson . }}
- {{ printf "--leader-elect-%s=%v" $name $value | quote }}
{{- end }}
{{- end }}
{{- $options := .Values.cmdOptions | default dict }}
{{- if not (hasKey $options "v") }}
- --v=3
{{- end }}
{{- range $name, $value := $options }}
{{- if kindIs "invalid" $value }}
{{- if ne $name "v" }}
- {{ printf "--%s" $name | quote }}
{{- end }}
{{- else }}
- {{ printf "--%s=%s" $name (ternary $value (toJson $value) (kindIs "string" $value)) | quote }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Upstream is usually in kube-system, so a Role may read only the Secrets that the policy file names. */}}
{{- define "descheduler-operator.confineSecrets" -}}
{{- $file := include "descheduler-operator.policyFile" (first .) | fromYaml -}}
{{- $names := list -}}
{{- range ($file.spec | default $file).metricsProviders -}}
  {{- range compact (list (.prometheus).authToken (.prometheus).basicAuth) -}}
    {{- $names = append $names (.secretReference).name | compact -}}
  {{- end -}}
{{- end -}}
{{- $rules := list -}}
{{- range (last .).rules -}}
  {{- if not (has "secrets" .resources) -}}
    {{- $rules = append $rules . -}}
  {{- else if $names -}}
    {{- $rules = append $rules (set . "resourceNames" $names) -}}
  {{- end -}}
{{- end -}}
{{- $_ := set (last .) "rules" $rules -}}
{{- end -}}
