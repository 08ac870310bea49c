{{- if include "descheduler-operator.asUpstream" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "descheduler-operator.metadata" . | nindent 2 }}
  labels: {{ include "descheduler-operator.labels" (list .) }}
data:
  policy.yaml: |
    {{- include "descheduler-operator.policyFile" . | nindent 4 }}
{{- else if .Values.policy.spec }}
apiVersion: descheduler-operator.io/v1alpha1
kind: DeschedulerPolicy
metadata:
  name: {{ .Values.policy.name | quote }}
  labels: {{ include "descheduler-operator.labels" (list .) }}
  annotations:
    meta.helm.sh/release-name: {{ .Release.Name | quote }}
    meta.helm.sh/release-namespace: {{ .Release.Namespace | quote }}
    {{- if and .Values.crds.enabled (not (.Capabilities.APIVersions.Has "descheduler-operator.io/v1alpha1")) }}
    # Helm cannot make a resource together with its CRD, so this revision makes it just after, and the next adopts it.
    # A rollback to this revision deletes the adopted policy, so the hook must run then too.
    helm.sh/hook: post-install,post-upgrade,post-rollback
    {{- end }}
spec:
  {{- toYaml .Values.policy.spec | nindent 2 }}
{{- end }}
