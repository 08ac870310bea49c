"""The EvictionRecord: what a team can read about one eviction, in its own namespace."""

import hashlib

from pydantic import Field

from descheduler_operator.cluster import names
from descheduler_operator.policy.status import Part, Time

KIND, PLURAL = "EvictionRecord", "evictionrecords"
PATH = f"/apis/{names.API_VERSION}/{PLURAL}"
POD_LABEL, WORKLOAD_LABEL, POLICY_LABEL = (f"{names.GROUP}/{name}" for name in ("pod", "workload", "policy"))


def path_in(namespace: str) -> str:
    return f"/apis/{names.API_VERSION}/namespaces/{namespace}/{PLURAL}"


def label_value(name: str) -> str:
    """A name can be longer than a label's value. Then its end gives way to a digest."""
    return name if len(name) <= 63 else f"{name[:54]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class RecordSpec(Part):
    """The eviction."""

    id: str
    """The same id as in the events and the operator's log."""
    time: Time
    """When it was made."""
    pod: str
    """The pod's name."""
    pod_uid: str = Field(alias="podUID")
    """The pod's UID, which tells a StatefulSet's pod from its replacement."""
    workload: str
    """The pod's top-level owner, as kind/name."""
    policy: str
    """The policy that made it."""
    strategy: str
    """The strategy that wanted it."""
    reason: str
    """Why, in words."""
    method: str
    """Eviction, Surge (the new pod started first) or Migration (a webhook moved the pod)."""
    source: str = Field(alias="from")
    """The node that the pod left."""


class RecordStatus(Part):
    """What came of it."""

    outcome: str
    """InProgress, Moved, Restarted, Removed, Returned, Pending or Failed."""
    to: str | None = None
    """The node on which the replacement landed."""
    message: str | None = None
    """What went wrong, and until when the workload is left alone."""
    finish_time: Time | None = None
    """When the outcome was known."""
