"""The states that a pod can be picked by: its phase, and the reasons that a kubelet gives for it or its containers."""

import difflib
import re
from typing import Annotated

from pydantic import AfterValidator, Field

PHASES = ("Pending", "Running", "Succeeded", "Failed", "Unknown")
ENDED_BY_THE_NODE = ("Evicted", "Preempting", "DeadlineExceeded", "Terminated", "Shutdown", "NodeLost")
REJECTED_BY_THE_KUBELET = (
    "OutOfcpu", "OutOfmemory", "OutOfephemeral-storage", "OutOfpods", "NodeAffinity", "NodeName", "NodePorts",
    "TaintToleration", "NodeShutdown", "AppArmor", "SysctlForbidden", "TopologyAffinityError", "SMTAlignmentError",
    "VolumeAttachmentLimitExceeded", "PodOSNotSupported", "PodOSSelectorNodeLabelDoesNotMatch",
    "InitContainerRestartPolicyForbidden", "SupplementalGroupsPolicyNotSupported", "PodLevelResourcesNotSupported",
    "PodFeatureUnsupported", "InvalidNodeInfo", "UnexpectedAdmissionError", "UnexpectedPredicateFailureType",
    "UnknownReason",
)  # fmt: skip
WAITING = (
    "ContainerCreating", "PodInitializing", "CrashLoopBackOff", "RestartingAllContainers", "ErrImagePull",
    "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable",
    "SignatureValidationFailed", "CreateContainerConfigError", "CreateContainerError", "RunContainerError",
    "PreCreateHookError", "PreStartHookError", "PostStartHookError", "KillContainerError", "CreatePodSandboxError",
    "ConfigPodSandboxError", "KillPodSandboxError",
)  # fmt: skip
TERMINATED = ("Completed", "Error", "OOMKilled", "ContainerCannotRun", "StartError", "ContainerStatusUnknown")
NAMED = (*PHASES, *ENDED_BY_THE_NODE, *REJECTED_BY_THE_KUBELET, *WAITING, *TERMINATED)

# A kubelet that lacks a resource rejects the pod as OutOf and the resource's name, so no list can be complete.
_PATTERN = f"^({'|'.join(NAMED)}|OutOfhugepages-[0-9]+[KMG]i|OutOf[-a-z0-9.]+/[-A-Za-z0-9_.]+)$"


def _known(state: str) -> str:
    if not re.fullmatch(_PATTERN, state):
        nearest = max(NAMED, key=lambda name: difflib.SequenceMatcher(a=state.lower(), b=name.lower()).ratio())
        raise ValueError(f"unknown value {state[:80]!r}; the nearest valid one is {nearest}")
    return state


State = Annotated[str, Field(max_length=128, json_schema_extra={"pattern": _PATTERN}), AfterValidator(_known)]
