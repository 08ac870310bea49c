{{/*
The chart changes the manifests of the kustomize base, which it holds in generated/, so that the two cannot drift.
`helm upgrade --reuse-values` brings no new defaults, so a template must cope without any value added since 0.1.0.
*/}}

{{- define "descheduler-operator.name" -}}
{{- .Values.fullnameOverride | default .Values.nameOverride | default "descheduler-operator" | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "descheduler-operator.namespace" -}}
{{- .Values.namespaceOverride | default .Release.Namespace -}}
{{- end -}}

{{- define "descheduler-operator.serviceAccount" -}}
{{- $fallback := ternary (include "descheduler-operator.name" .) "default" (dig "serviceAccount" "create" true .Values.AsMap) -}}
{{- (.Values.serviceAccount).name | default $fallback -}}
{{- end -}}

{{/* Not empty when the values are those of upstream's chart, and so the pod runs `descheduler` on a policy file. */}}
{{- define "descheduler-operator.asUpstream" -}}
{{- if or .Values.kind .Values.schedule .Values.deschedulerPolicy .Values.cmdOptions }}true{{ end -}}
{{- end -}}

{{- define "descheduler-operator.kind" -}}
{{- if include "descheduler-operator.asUpstream" . }}{{ .Values.kind | default "CronJob" }}{{ else }}Deployment{{ end -}}
{{- end -}}

{{/* The port for probes and metrics. 0 means none. */}}
{{- define "descheduler-operator.port" -}}
{{- if include "descheduler-operator.asUpstream" . }}{{ dig "secure-port" 10258 (.Values.cmdOptions | default dict) | int }}{{ else }}8080{{ end -}}
{{- end -}}

{{/* The name and namespace of most objects. */}}
{{- define "descheduler-operator.metadata" -}}
name: {{ include "descheduler-operator.name" . | quote }}
namespace: {{ include "descheduler-operator.namespace" . | quote }}
{{- end -}}

{{/* It does not follow nameOverride: a selector cannot change, and `kubectl deschedule pause` looks for it. */}}
{{- define "descheduler-operator.selector" -}}
{app.kubernetes.io/name: descheduler-operator}
{{- end -}}

{{/* The labels of an object, as JSON. Takes the root, and the object's own labels. */}}
{{- define "descheduler-operator.labels" -}}
{{- $root := first . -}}
{{- $labels := dict
    "app.kubernetes.io/instance" $root.Release.Name
    "app.kubernetes.io/version" $root.Chart.AppVersion
    "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") -}}
{{- range prepend (rest .) $root.Values.commonLabels }}{{ $labels = mergeOverwrite $labels (. | default dict) }}{{ end -}}
{{- $_ := set $labels "app.kubernetes.io/name" "descheduler-operator" -}}
{{- set $labels "app.kubernetes.io/managed-by" $root.Release.Service | toJson -}}
{{- end -}}

{{/* The objects of a file in generated/, as JSON, with this release's names and labels. Takes the root and the file. */}}
{{- define "descheduler-operator.base" -}}
{{- $root := first . -}}
{{- $name := include "descheduler-operator.name" $root -}}
{{- $namespace := include "descheduler-operator.namespace" $root -}}
{{- $account := include "descheduler-operator.serviceAccount" $root -}}
{{- $text := $root.Files.Get (printf "generated/%s" (last .))
    | replace "serviceaccount:descheduler-operator:descheduler-operator" (printf "serviceaccount:%s:%s" $namespace $account) -}}
{{- $objects := list -}}
{{- range splitList "\n---\n" $text -}}
  {{- $object := fromYaml . -}}
  {{- range compact (list $object.metadata $object.roleRef) -}}
    {{- $_ := set . "name" (regexReplaceAllLiteral "^descheduler-operator" .name $name) -}}
  {{- end -}}
  {{- range $object.subjects }}{{ $_ := set . "name" $account }}{{ $_ = set . "namespace" $namespace }}{{ end -}}
  {{- if $object.metadata.namespace }}{{ $_ := set $object.metadata "namespace" $namespace }}{{ end -}}
  {{- $_ := set $object.metadata "labels" (include "descheduler-operator.labels" (list $root $object.metadata.labels) | fromJson) -}}
  {{- $objects = append $objects $object -}}
{{- end -}}
{{- toJson $objects -}}
{{- end -}}

{{/* Sets in the first map each value of the second, but for nulls and empty ones. A false and a 0 are values. */}}
{{- define "descheduler-operator.fill" -}}
{{- $target := first . -}}
{{- range $key, $value := last . -}}
  {{- if or $value (has (kindOf $value) (list "bool" "int" "int64" "float64")) }}{{ $_ := set $target $key $value }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* Merges the second map into the first as Helm merges values: a null deletes. `Pods` replaces a default `pods`. */}}
{{- define "descheduler-operator.merge" -}}
{{- $target := first . -}}
{{- range $key, $value := last . -}}
  {{- if and (kindIs "map" $value) (kindIs "map" (get $target $key)) -}}
    {{- include "descheduler-operator.merge" (list (get $target $key) $value) -}}
  {{- else -}}
    {{- $_ := unset (unset $target $key) (lower $key) -}}
    {{- if not (kindIs "invalid" $value) }}{{ $_ = set $target $key $value }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- end -}}
