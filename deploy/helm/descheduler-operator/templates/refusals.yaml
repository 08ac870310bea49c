{{- $isUpstreamsTag := regexMatch "^v0\\.[23][0-9]\\." (.Values.image.tag | default "") }}
{{- $isOurName := regexMatch "(^|/)descheduler-operator$" .Values.image.repository }}
{{- if or (regexMatch "(^|/)descheduler/descheduler$" .Values.image.repository) (and $isUpstreamsTag $isOurName) }}
{{- fail "image names kubernetes-sigs/descheduler's image or one of its tags. This chart runs descheduler-operator's: remove image.repository and image.tag, or point them at your copy of it." }}
{{- end }}

{{- if and .Values.deschedulerPolicy .Values.policy.spec }}
{{- fail "deschedulerPolicy and policy.spec are both set. Keep one: `kubectl deschedule convert` turns the first into the second." }}
{{- end }}

{{- if and (include "descheduler-operator.asUpstream" .) (hasKey .Values "deschedulerPolicy") (kindIs "invalid" .Values.deschedulerPolicy) (not .Values.policy.spec) }}
{{- fail "deschedulerPolicy is null. Give it your policy, or leave it out for the default one." }}
{{- end }}

{{- $needsLease := and (include "descheduler-operator.asUpstream" .) (eq (include "descheduler-operator.kind" .) "Deployment") (gt (int .Values.replicas) 1) }}
{{- if and $needsLease (not (include "descheduler-operator.lease" .)) }}
{{- fail "More than one replica needs leaderElection.enabled, or each would evict." }}
{{- end }}
