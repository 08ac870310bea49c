"""Groups of pods that work only together, whatever owns each member."""

from descheduler_operator.cluster import names
from descheduler_operator.cluster.controllers import Job, NativePodGroup, PodGroup
from descheduler_operator.cluster.kinds import NATIVE_POD_GROUP, Records
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.workloads import controller_of

# Volcano gives this prefix to the group that it makes for any pod that names none.
_MADE_BY_VOLCANO = "podgroup-"


def gang_of(records: Records, pod: Pod) -> str | None:
    """The gang that the pod is in, in words."""
    labels, annotations = pod.template.labels, pod.template.annotations
    if names.LEADER_WORKER_SET in labels and annotations.get(names.LEADER_WORKER_SIZE) != "1":
        return f"a group of LeaderWorkerSet {labels[names.LEADER_WORKER_SET]}"
    if names.KUEUE_GROUP in labels and annotations.get(names.KUEUE_GROUP_SIZE) != "1":
        return f"Kueue's pod group {labels[names.KUEUE_GROUP]}"
    if names.COSCHEDULING_GROUP in labels:
        return f"the pod group {labels[names.COSCHEDULING_GROUP]}"
    if labels.get(names.RAY_NODE_TYPE) == "head":
        return "a Ray cluster, whose head it is"
    return _native_gang(records, pod) or _volcano_gang(records, pod) or _gang_of_jobs(records, pod)


def _native_gang(records: Records, pod: Pod) -> str | None:
    if not (name := pod.template.pod_group):
        return None
    group = records.get(NATIVE_POD_GROUP, {}).get(f"{pod.namespace}/{name}")
    if not isinstance(group, NativePodGroup):
        return f"the scheduling group {name}, which we cannot read"
    if group.is_disrupted_whole:
        return f"PodGroup {name}, which may only be disrupted whole"
    return f"PodGroup {name}, which needs {group.least}" if group.least > 1 else None


def _volcano_gang(records: Records, pod: Pod) -> str | None:
    annotations = pod.template.annotations
    name = annotations.get(names.POD_GROUP) or annotations.get(names.VOLCANO_GROUP)
    if not name:
        return None
    group = records.get("PodGroup", {}).get(f"{pod.namespace}/{name}")
    if isinstance(group, PodGroup):
        return f"Volcano's PodGroup {name}, which needs {group.spec.min_member}" if group.spec.min_member > 1 else None
    if name.startswith(_MADE_BY_VOLCANO) and annotations.get(names.VOLCANO_GROUP_SIZE, "1") == "1":
        return None
    return f"Volcano's PodGroup {name}, which we cannot read"


def _gang_of_jobs(records: Records, pod: Pod) -> str | None:
    labels = pod.template.labels
    job = controller_of(records, pod.namespace, pod.owner) if pod.owner and pod.owner.kind == "Job" else None
    job_set, is_parallel, is_queued = labels.get(names.JOB_SET), False, False
    if isinstance(job, Job):
        job_set = job_set or next((o.name for o in job.metadata.owner_references if o.kind == "JobSet"), None)
        is_parallel = job.spec.parallelism > 1
        is_queued = names.KUEUE_QUEUE in job.metadata.labels or names.KUEUE_POD_SET in labels
    if job_set and (is_parallel or labels.get(names.JOB_SET_JOBS) != "1"):
        return f"JobSet {job_set}"
    return "a Job whose pods Kueue admits together" if is_parallel and is_queued else None
