{{/* The pod template, as JSON. */}}
{{- define "descheduler-operator.pod" -}}
{{- $template := (include "descheduler-operator.base" (list . "operator.yaml") | fromJsonArray | first).spec.template -}}
{{- $pod := $template.spec -}}
{{- $container := first $pod.containers -}}
{{- $values := .Values.AsMap -}}

{{- $_ := set $template.metadata "labels" (merge $template.metadata.labels (.Values.podLabels | default dict) (.Values.commonLabels | default dict)) -}}
{{- include "descheduler-operator.merge" (list $template.metadata.annotations .Values.podAnnotations) -}}

{{- $_ = set $pod "serviceAccountName" (include "descheduler-operator.serviceAccount" .) -}}
{{- $_ = unset $pod "priorityClassName" -}}
{{- include "descheduler-operator.fill" (list $pod (pick $values
    "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName"
    "initContainers" "dnsConfig" "automountServiceAccountToken")) -}}
{{- include "descheduler-operator.merge" (list $pod.securityContext .Values.podSecurityContext) -}}

{{- $image := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) -}}
{{- $_ = set $container "image" (list $image .Values.image.digest | compact | join "@") -}}
{{- $_ = set $container "imagePullPolicy" .Values.image.pullPolicy -}}
{{- include "descheduler-operator.merge" (list $container.resources .Values.resources) -}}
{{- include "descheduler-operator.merge" (list $container.securityContext .Values.securityContext) -}}

{{- $volumes := .Values.extraVolumes | default list -}}
{{- $mounts := .Values.extraVolumeMounts | default list -}}
{{- if not .Values.automountServiceAccountToken -}}
  {{- $volumes = concat $volumes (.Values.extraServiceAccountVolumes | default list) -}}
  {{- $mounts = concat $mounts (.Values.extraServiceAccountVolumeMounts | default list) -}}
{{- end -}}

{{- if include "descheduler-operator.asUpstream" . -}}
  {{- $_ = set $template.metadata.annotations "checksum/config" (include "descheduler-operator.policyFile" . | sha256sum) -}}
  {{- $volumes = append $volumes (dict "name" "policy-volume" "configMap" (dict "name" (include "descheduler-operator.name" .))) -}}
  {{- $mounts = append $mounts (dict "name" "policy-volume" "mountPath" "/policy-dir" "readOnly" true) -}}
  {{- $_ = set $container "command" (.Values.command | default (list "/bin/descheduler")) -}}
  {{- $_ = set $container "args" (include "descheduler-operator.flags" . | fromYamlArray) -}}
  {{- include "descheduler-operator.probeOverHTTPS" (list . $container) -}}
{{- end -}}

{{- $_ = set $container "args" (concat $container.args (.Values.extraArgs | default list)) -}}
{{- include "descheduler-operator.fill" (list $container (dict "env" .Values.extraEnv "volumeMounts" $mounts)) -}}
{{- include "descheduler-operator.fill" (list $pod (dict "volumes" $volumes)) -}}
{{- toJson $template -}}
{{- end -}}

{{/* Moves the container's port and probes to where `descheduler` answers. Takes the root and the container. */}}
{{- define "descheduler-operator.probeOverHTTPS" -}}
{{- $root := first . -}}
{{- $container := last . -}}
{{- $port := include "descheduler-operator.port" $root | int -}}
{{- $_ := set $container "ports" ($root.Values.ports | default (list (dict "containerPort" $port))) -}}
{{- range list $container.startupProbe $container.livenessProbe $container.readinessProbe -}}
  {{- $_ = set . "httpGet" (dict "path" .httpGet.path "port" $port "scheme" "HTTPS") -}}
{{- end -}}
{{- include "descheduler-operator.merge" (list $container.livenessProbe $root.Values.livenessProbe) -}}
{{- if not $port -}}
  {{- range list "ports" "startupProbe" "livenessProbe" "readinessProbe" }}{{ $_ = unset $container . }}{{ end -}}
{{- end -}}
{{- end -}}
