"""The chart's values.schema.json. It refuses unknown keys, and takes those of upstream's chart since 0.18."""


def typed(*types, **rules):
    """Upstream's values leave many keys with nothing after them."""
    return {"type": [*types, "null"], **rules}


def fields(**properties):
    return typed("object", additionalProperties=False, properties=properties)


TEXT, SWITCH, LIST, MAP = typed("string"), typed("boolean"), typed("array"), typed("object")
COUNT, SHARE = typed("integer", minimum=0), typed("integer", "string")
TEXTS, LABELS = typed("array", items={"type": "string"}), typed("object", additionalProperties={"type": "string"})

_GENERAL = {
    "image": fields(
        repository={"type": "string"},
        tag=TEXT,
        digest=typed("string", pattern="^(sha256:[0-9a-f]{64})?$"),
        pullPolicy={"enum": ["Always", "IfNotPresent", "Never"]},
    ),
    "replicas": {"type": "integer", "minimum": 0},
    "policy": fields(name=TEXT, spec=MAP),
    **dict.fromkeys(("crds", "steering", "surge", "resourceQuota"), fields(enabled=SWITCH)),
    "rbac": fields(create=SWITCH),
    "serviceAccount": fields(create=SWITCH, name=TEXT, annotations=LABELS, automountServiceAccountToken=SWITCH),
    "automountServiceAccountToken": SWITCH,
    **dict.fromkeys(("nameOverride", "fullnameOverride", "namespaceOverride", "priorityClassName"), TEXT),
    **dict.fromkeys(("commonLabels", "podLabels", "podAnnotations", "deploymentAnnotations", "nodeSelector"), LABELS),
    **dict.fromkeys(("resources", "podSecurityContext", "securityContext", "affinity", "dnsConfig", "global"), MAP),
    **dict.fromkeys(("imagePullSecrets", "tolerations", "topologySpreadConstraints", "initContainers"), LIST),
    **dict.fromkeys(("extraEnv", "extraVolumes", "extraVolumeMounts"), LIST),
    **dict.fromkeys(("extraServiceAccountVolumes", "extraServiceAccountVolumeMounts"), LIST),
    "extraArgs": TEXTS,
    "podDisruptionBudget": fields(
        enabled=SWITCH, minAvailable=SHARE, maxUnavailable=SHARE, unhealthyPodEvictionPolicy=TEXT, annotations=LABELS
    ),
    "networkPolicy": fields(enabled=SWITCH, egress=LIST, **{"from": LIST}),
    "service": fields(enabled=SWITCH, ipFamilyPolicy=TEXT, ipFamilies=TEXTS),
    "serviceMonitor": fields(
        **dict.fromkeys(("enabled", "honorLabels", "insecureSkipVerify"), SWITCH),
        **dict.fromkeys(("labels", "additionalLabels"), LABELS),
        **dict.fromkeys(("apiVersion", "namespace", "interval", "serverName"), TEXT),
        **dict.fromkeys(("relabelings", "metricRelabelings"), LIST),
    ),
    **dict.fromkeys(("alerts", "dashboard"), fields(enabled=SWITCH, labels=LABELS)),
}
_AS_UPSTREAM = {
    "kind": {"enum": ["CronJob", "Deployment", "", None]},
    "deschedulerPolicyAPIVersion": {"enum": ["descheduler/v1alpha1", "descheduler/v1alpha2", "", None]},
    **dict.fromkeys(("deschedulerPolicy", "cmdOptions", "livenessProbe"), MAP),
    **dict.fromkeys(("schedule", "timeZone", "deschedulingInterval"), TEXT),
    **dict.fromkeys(("startingDeadlineSeconds", "activeDeadlineSeconds", "ttlSecondsAfterFinished"), COUNT),
    **dict.fromkeys(("successfulJobsHistoryLimit", "failedJobsHistoryLimit"), COUNT),
    **dict.fromkeys(("annotations", "cronJobAnnotations", "cronJobLabels", "jobAnnotations", "jobLabels"), LABELS),
    "suspend": SWITCH,
    "command": TEXTS,
    "ports": LIST,
    "leaderElection": fields(
        enabled=SWITCH,
        **dict.fromkeys(("leaseDuration", "renewDeadline", "retryPeriod", "resourceLock", "resourceName"), TEXT),
        **dict.fromkeys(("resourceNamespace", "resourceNamescape"), TEXT),  # upstream takes both spellings
    ),
    # These two chose between APIs that Kubernetes has since removed, so they have no effect.
    "cronJobApiVersion": TEXT,
    "podSecurityPolicy": MAP,
}
SCHEMA = {"$schema": "http://json-schema.org/draft-07/schema#", **fields(**_GENERAL, **_AS_UPSTREAM), "type": "object"}
