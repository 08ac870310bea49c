"""Makes the requests by which a pod is made to go, and says what each reply means."""

import re
from typing import Any

from descheduler_operator.cluster import names
from descheduler_operator.engine.steps import Answer, Attach, Detach, Evict, Reply, Request
from descheduler_operator.kube import handovers
from descheduler_operator.kube.api import Api, ApiError

# The API server gives no cause for these, so its words are all that there is to go by.
_DENIAL = re.compile(r"admission webhook .* denied the request|ValidatingAdmissionPolicy .* denied request")
_WEBHOOK_FAILED = "failed calling webhook"
_MIGRATION = "Eviction triggered evacuation"
_TWO_BUDGETS = "more than one PodDisruptionBudget"
# KubeVirt takes any other requester for a drain, whose migrations go ahead of its users' own.
_A_DESCHEDULER = "sigs.k8s.io/descheduler"


async def send(api: Api, request: Request) -> Reply:
    try:
        match request:
            case Evict():
                await _evict(api, request)
            case Detach():
                await handovers.detach(api, request)
            case Attach():
                await handovers.attach(api, request)
    except ApiError as error:
        if isinstance(request, Evict) and request.may_migrate and error.status == 429 and _MIGRATION in error.message:
            return Reply(Answer.BACKGROUND)
        return Reply(_answer_to(error), error.message, error.retry_after or 1)
    return Reply(Answer.ACCEPTED)


async def _evict(api: Api, request: Evict) -> None:
    """One try, since a request whose reply is lost may have arrived."""
    path = f"/api/v1/namespaces/{request.namespace}/pods/{request.name}/eviction"
    async with api.open("POST", path, body=eviction(request)) as response:
        await response.read()


def eviction(request: Evict) -> dict[str, Any]:
    grace = {} if request.grace_seconds is None else {"gracePeriodSeconds": request.grace_seconds}
    annotations = {"requested-by": _A_DESCHEDULER if request.may_migrate else names.PRODUCT, "reason": request.reason}
    return {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": request.name, "namespace": request.namespace, "annotations": annotations},
        "deleteOptions": {"preconditions": {"uid": request.uid}, **grace},
    }


def _answer_to(error: ApiError) -> Answer:
    if _DENIAL.search(error.message):
        return Answer.DENIED
    if _WEBHOOK_FAILED in error.message:
        return Answer.WEBHOOK_FAILED
    if "DisruptionBudget" in error.causes or _TWO_BUDGETS in error.message:
        return Answer.BUDGET
    if error.status in (404, 409):
        return Answer.GONE
    if error.status in (401, 429):
        return Answer.BUSY
    return Answer.REFUSED if 400 <= error.status < 500 else Answer.UNKNOWN
