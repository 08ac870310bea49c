{{/* A manifest of the kustomize base, moved to the release's namespace. Takes the root and a file name. */}}
{{- define "descheduler-operator.manifest" -}}
{{- $root := index . 0 -}}
{{- $root.Files.Get (printf "generated/%s" (index . 1))
    | replace "namespace: descheduler-operator" (printf "namespace: %q" $root.Release.Namespace)
    | replace "serviceaccount:descheduler-operator:" (printf "serviceaccount:%s:" $root.Release.Namespace) -}}
{{- end -}}
