"""The parts of `drain` that talk to a cluster: what comes before its forecast, and what comes after."""

from collections.abc import Callable, Mapping

from descheduler_operator.cli import live
from descheduler_operator.cli.drain_output import Printer
from descheduler_operator.cli.messages import tell
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.controller import draining, rights
from descheduler_operator.kube import logs
from descheduler_operator.kube.api import Api, Target
from descheduler_operator.planning.phrases import listing
from descheduler_operator.policy.drain import DrainSpec
from descheduler_operator.simulation.drain import Forecast
from descheduler_operator.strategies.drain import left_detached

# Takes the cluster, whether pods can be handed over, and how each scheduler scores.
SpecFor = Callable[[Snapshot, bool, Mapping[str, str]], DrainSpec]


async def look(target: Target, spec_for: SpecFor, *, dry_run: bool) -> tuple[Snapshot, DrainSpec]:
    """A real drain first puts right what an earlier one left detached."""
    logs.configure(as_json=False, level="error")
    async with Api.connect(target) as api:
        # Whoever only looks need not be the one who will drain.
        hands_over = dry_run or await rights.may_hand_over(api)
        if not hands_over:
            tell("warning", "you may not patch pods in every namespace, so no pod can be handed over")
        schedulers = {name: way for each in await live.valid_policies(api) for name, way in each.schedulers.items()}

        async def read() -> Snapshot:
            return Snapshot(await live.records(api), version=await api.minor_version())

        spec = spec_for(cluster := await read(), hands_over, schedulers)
        if not dry_run and (detached := left_detached(cluster, spec)):
            tell("note", f"Attaching again what was left detached: {listing([pod.key for pod in detached])}")
            cluster = await draining.attach_again(api, detached, read)
    return cluster, spec


async def carry_out(target: Target, spec: DrainSpec, expected: Forecast, printer: Printer, limit: float | None) -> bool:
    """Whether it finished."""
    async with Api.connect(target) as api:
        await rights.require_for_a_drain(api, {each.move.pod.namespace for each in expected.moves})
        printer.begin(expected, spec, api.cluster)
        result = await draining.drain(api, spec, [printer.hear], limit, printer.waiting)
    printer.end(result)
    return result.has_finished
