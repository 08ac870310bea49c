"""Takes back what an operator that is gone has left on pods and nodes. It needs no ledger."""

import msgspec

from descheduler_operator.cluster import names, nesting
from descheduler_operator.cluster.kinds import KINDS
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.wire import Metadata, Wire
from descheduler_operator.engine.handovers import attaching
from descheduler_operator.engine.steps import Answer
from descheduler_operator.kube import evictions
from descheduler_operator.kube.api import Api
from descheduler_operator.kube.listing import batches
from descheduler_operator.kube.taints import set_steering


async def attach_pods(api: Api) -> tuple[int, list[str]]:
    """How many were attached, and what went wrong with the others. One that is refused holds up no other."""
    kind, attached, faults = KINDS["Pod"], 0, []
    listed = batches(api, kind.path, query={"labelSelector": names.DETACHED})
    pods: list[Pod] = [kind.read(raw)[1] async for _, items in listed for raw in items]
    for pod in pods:
        if pod.unreadable:
            faults.append(f"cannot read {pod.key}: {pod.unreadable}")
        elif not pod.terminating:
            reply = await evictions.send(api, attaching(pod))
            attached += reply.answer is Answer.ACCEPTED
            if reply.answer not in (Answer.ACCEPTED, Answer.GONE):
                faults.append(f"cannot attach {pod.key}: {reply.message}")
    return attached, faults


class _Taints(Wire):
    taints: list[dict[str, object]] = []


class _Node(Wire):
    """No more than this, so that a node which planning cannot read is put right too."""

    metadata: Metadata
    spec: _Taints = msgspec.field(default_factory=_Taints)


async def lift_taints(api: Api) -> int:
    nodes = [nesting.decode(raw, _Node) async for _, items in batches(api, KINDS["Node"].path) for raw in items]
    tainted = [node for node in nodes if any(taint["key"] == names.STEERING_TAINT for taint in node.spec.taints)]
    for node in tainted:
        await set_steering(api, node.metadata.name, None)
    return len(tainted)
