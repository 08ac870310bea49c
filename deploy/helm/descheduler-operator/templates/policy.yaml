{{- with .Values.policy.spec }}
apiVersion: descheduler-operator.io/v1alpha1
kind: DeschedulerPolicy
metadata:
  name: {{ $.Values.policy.name | quote }}
  labels:
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
  annotations:
    meta.helm.sh/release-name: {{ $.Release.Name | quote }}
    meta.helm.sh/release-namespace: {{ $.Release.Namespace | quote }}
    {{- if and $.Release.IsInstall (not ($.Capabilities.APIVersions.Has "descheduler-operator.io/v1alpha1")) }}
    # Helm cannot make a resource together with its CRD, so a first install makes it just after. An upgrade adopts it.
    helm.sh/hook: post-install
    {{- end }}
spec:
  {{- toYaml . | nindent 2 }}
{{- end }}
