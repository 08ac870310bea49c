"""The two ways in which we make a pod go, and what each reply means."""

import re
from enum import Enum, auto
from typing import NamedTuple

from descheduler_operator.cluster import names
from descheduler_operator.kube.api import MERGE_PATCH, Api, ApiError
from descheduler_operator.planning.history import Attempt
from descheduler_operator.policy.status import timestamp

_DENIAL = re.compile(r"admission webhook .* denied the request|ValidatingAdmissionPolicy .* denied request")


class Answer(Enum):
    ACCEPTED = auto()
    BACKGROUND = auto()  # a webhook has taken the eviction over
    BUDGET = auto()
    DENIED = auto()
    GONE = auto()
    BUSY = auto()  # nothing happened, and a later try may work
    REFUSED = auto()
    UNKNOWN = auto()  # it may have happened


class Reply(NamedTuple):
    answer: Answer
    message: str = ""
    wait: float = 0


async def evict(api: Api, attempt: Attempt, *, grace: int | None, may_be_background: bool) -> Reply:
    # A StatefulSet's replacement has the same name, so only the UID keeps us from evicting it too.
    options = {"preconditions": {"uid": attempt.pod_uid}} | ({} if grace is None else {"gracePeriodSeconds": grace})
    annotations = {
        "requested-by": names.PRODUCT,
        "reason": f"triggered by {attempt.profile}/{attempt.strategy}: {attempt.reason}",
    }
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": attempt.name, "namespace": attempt.namespace, "annotations": annotations},
        "deleteOptions": options,
    }
    path = f"/api/v1/namespaces/{attempt.namespace}/pods/{attempt.name}/eviction"
    try:
        async with api.open("POST", path, body=eviction) as response:
            await response.read()
    except ApiError as error:
        if may_be_background and error.status == 429 and "Eviction triggered evacuation" in error.message:
            return Reply(Answer.BACKGROUND)
        return _failure(error)
    return Reply(Answer.ACCEPTED)


def surge_mark(attempt: Attempt) -> str:
    return timestamp(attempt.started)


async def mark_template(api: Api, attempt: Attempt, value: str | None) -> Reply:
    """Start a surge by changing one annotation of the Deployment's pod template, or undo it."""
    patch = {
        "metadata": {"uid": attempt.top_owner.uid},
        "spec": {"template": {"metadata": {"annotations": {names.MOVED_AT: value}}}},
    }
    path = f"/apis/apps/v1/namespaces/{attempt.namespace}/deployments/{attempt.top_owner.name}"
    try:
        async with api.open("PATCH", path, body=patch, content_type=MERGE_PATCH) as response:
            await response.read()
    except ApiError as error:
        return _failure(error)
    return Reply(Answer.ACCEPTED)


def _failure(error: ApiError) -> Reply:
    if _DENIAL.search(error.message):
        answer = Answer.DENIED
    elif "DisruptionBudget" in error.causes or "more than one PodDisruptionBudget" in error.message:
        answer = Answer.BUDGET
    elif error.status in (404, 409):
        answer = Answer.GONE
    elif error.status in (401, 429):
        answer = Answer.BUSY
    else:
        answer = Answer.REFUSED if 400 <= error.status < 500 else Answer.UNKNOWN
    return Reply(answer, error.message, error.retry_after or 1)
