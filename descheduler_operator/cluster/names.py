"""The labels, annotations and taints that mean something to us."""

PRODUCT = "descheduler-operator"
GROUP = "descheduler-operator.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND = "DeschedulerPolicy"
PLURAL = "deschedulerpolicies"

STEERING_TAINT = f"{GROUP}/steering"
DO_NOT_EVICT = f"{GROUP}/do-not-evict"
PROTECT_DURING = f"{GROUP}/protect-during"
RESTART_SCHEDULE = f"{GROUP}/restart-schedule"
TEAM_ANNOTATIONS = (DO_NOT_EVICT, PROTECT_DURING, RESTART_SCHEDULE)
MOST_ANNOTATION_CHARACTERS = 1000
DETACHED = f"{GROUP}/detached"  # a label, which keeps the pod's former template hash
DETACHED_UNTIL = f"{GROUP}/detached-until"  # an annotation, in Unix seconds

EVICT = "descheduler.alpha.kubernetes.io/evict"
PREFER_NO_EVICTION = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
REQUEST_EVICT_ONLY = "descheduler.alpha.kubernetes.io/request-evict-only"
EVICTION_IN_PROGRESS = "descheduler.alpha.kubernetes.io/eviction-in-progress"
MIRROR = "kubernetes.io/config.mirror"
CONFIG_SOURCE = "kubernetes.io/config.source"
DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
RANK = f"{GROUP}/rank"  # a copy of a deletion cost that we set
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count"
DAEMON_SET_GENERATION = "deprecated.daemonset.template.generation"
DEFAULT_CLASS = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")
LEADER_WORKER_SIZE = "leaderworkerset.sigs.k8s.io/size"
KUEUE_GROUP_SIZE = "kueue.x-k8s.io/pod-group-total-count"
POD_GROUP = "scheduling.k8s.io/group-name"
VOLCANO_GROUP = "scheduling.volcano.sh/group-name"
VOLCANO_GROUP_SIZE = "scheduling.volcano.sh/group-min-member"
SIZED_BY_VPA = ("vpaUpdates", "vpaInPlaceUpdated")
EXTENDED_RESOURCE_CLAIM = "resource.kubernetes.io/extended-resource-claim"

# All other annotations are dropped on arrival, so they reach neither memory nor a snapshot.
KEPT_ANNOTATIONS = frozenset(
    {
        *TEAM_ANNOTATIONS,
        DETACHED_UNTIL,
        *SIZED_BY_VPA,
        EXTENDED_RESOURCE_CLAIM,
        EVICT,
        PREFER_NO_EVICTION,
        REQUEST_EVICT_ONLY,
        EVICTION_IN_PROGRESS,
        MIRROR,
        CONFIG_SOURCE,
        DELETION_COST,
        RANK,
        DO_NOT_DISRUPT,
        SAFE_TO_EVICT,
        SCALE_DOWN_DISABLED,
        INDEX_FAILURES,
        DAEMON_SET_GENERATION,
        *DEFAULT_CLASS,
        LEADER_WORKER_SIZE,
        KUEUE_GROUP_SIZE,
        POD_GROUP,
        VOLCANO_GROUP,
        VOLCANO_GROUP_SIZE,
    }
)

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
TEMPLATE_HASH = "pod-template-hash"
REVISION_HASH = "controller-revision-hash"
DAEMON_POD_GENERATION = "pod-template-generation"
MACHINE_UID = "kubevirt.io/created-by"
LEADER_WORKER_SET = "leaderworkerset.sigs.k8s.io/name"
JOB_SET = "jobset.sigs.k8s.io/jobset-name"
JOB_SET_JOBS = "jobset.sigs.k8s.io/global-replicas"
KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"
KUEUE_POD_SET = "kueue.x-k8s.io/podset"
KUEUE_GROUP = "kueue.x-k8s.io/pod-group-name"
RAY_NODE_TYPE = "ray.io/node-type"
COSCHEDULING_GROUP = "scheduling.x-k8s.io/pod-group"

UNSCHEDULABLE_TAINT = "node.kubernetes.io/unschedulable"
DEFAULT_SCHEDULER = "default-scheduler"
DELETION_CANDIDATE_TAINT = "DeletionCandidateOfClusterAutoscaler"
REMOVAL_TAINTS = frozenset({"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption"})

NAMESPACE_PATTERN = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
