"""Fills the template. Every name from the cluster passes through its escaping."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from descheduler_operator import __version__
from descheduler_operator.cli.messages import printable
from descheduler_operator.cli.rendering import worth_telling
from descheduler_operator.cli.report import figures
from descheduler_operator.cluster import names
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import Intent
from descheduler_operator.planning.findings import HOT_PERCENT
from descheduler_operator.planning.phrases import count, duration, listing
from descheduler_operator.policy.spec import Spec
from descheduler_operator.reporting.remedies import REMEDIES
from descheduler_operator.simulation.advice import progress, wording
from descheduler_operator.simulation.advice.adviser import Advice
from descheduler_operator.simulation.advice.policy import AdvisedPolicy
from descheduler_operator.simulation.advice.trial import Trial
from descheduler_operator.simulation.loss import ASSUMPTIONS, Loss
from descheduler_operator.simulation.result import Simulation

_MOST_NAMESPACES = 30


class Disruption(NamedTuple):
    namespace: str
    evictions: int
    cleaned_up: int
    workloads: int
    pods: int
    outages: int


def of_advice(advice: Advice) -> str:
    return _render(
        advice.trial,
        title=f"Advice for {advice.namespace}" if advice.namespace else "Advice",
        headline=wording.headline(advice),
        paragraphs=[wording.outcome(advice), wording.about_existing(advice)],
        notes=wording.notes(advice),
        stuck=worth_telling(wording.stuck(advice)),
        hints=wording.hints(advice),
        policy=advice.policy.text,
        extras=[
            (extra.flag, wording.what_it_takes(extra), wording.what_it_buys(extra, advice)) for extra in advice.extras
        ],
        theirs=advice.existing_trial,
        for_a_team=bool(advice.namespace),
    )


def of_simulation(
    simulation: Simulation, policies: Sequence[tuple[str, Spec]], now: float, loss: Loss | None = None
) -> str:
    """After a loss, the simulation starts from what is left, and there may be no policy."""
    head = {"apiVersion": names.API_VERSION, "kind": names.KIND}
    resources = [head | {"metadata": {"name": name}, "spec": _as_written(spec)} for name, spec in policies]
    spec = AdvisedPolicy().spec
    return _render(
        Trial.of(simulation, spec, now, cycle.findings(simulation.before, spec, now)),
        title=f"Simulation of {listing([name for name, _ in policies], 3)}" if policies else "Loss of nodes",
        headline=loss.summary if loss else simulation.summary,
        loss=loss,
        policy=yaml.safe_dump_all(resources, sort_keys=False, default_flow_style=None),
        extras=[],
        paragraphs=[f"Then the policies run. {simulation.summary}"] if loss and policies else [],
        notes=[note.message for note in simulation.last_plan.notes if note.warning],
        stuck=worth_telling(simulation.last_plan.spared),
        hints={},
        theirs=None,
    )


def _as_written(spec: Spec) -> dict[str, Any]:
    """The page is made to be sent on, and a Prometheus server's headers may name a tenant or hold a key."""
    private = {"metrics_providers": {"__all__": {"prometheus": {"headers", "ca_bundle"}}}}
    return spec.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=private)


def _render(trial: Trial, *, for_a_team: bool = False, loss: Loss | None = None, **words: object) -> str:
    simulation = trial.simulation
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": count, "duration": duration, "listing": listing, "number": "{:,}".format}
    disruptions = _disruptions(simulation)
    page = environment.get_template("page.html").render(
        words,
        version=__version__,
        time=f"{datetime.fromtimestamp(trial.start, UTC):%Y-%m-%d %H:%M} UTC",
        hot=HOT_PERCENT,
        simulation=simulation,
        trial=trial,
        for_a_team=for_a_team,
        loss=loss,
        loss_assumptions=ASSUMPTIONS,
        remedies=REMEDIES,
        groups=[] if for_a_team else figures.node_groups(simulation),
        charts=[] if for_a_team else [figures.chart(*curve) for curve in progress.curves(trial).items()],
        disruptions=disruptions[:_MOST_NAMESPACES],
        other_disruptions=disruptions[_MOST_NAMESPACES:],
        side_effects=wording.side_effects(trial),
    )
    return "\n".join(map(printable, page.split("\n")))


def _disruptions(simulation: Simulation) -> list[Disruption]:
    evictions = defaultdict(list)
    for eviction in simulation.evictions:
        evictions[eviction.move.pod.namespace].append(eviction)
    pods = Counter(pod.namespace for pod in simulation.before.pods.records if pod.is_tenant)
    rows = []
    for namespace, all_of_them in evictions.items():
        felt = [eviction for eviction in all_of_them if eviction.move.intent is not Intent.CLEAN_UP]
        workloads, outages = {e.move.workload.key for e in felt}, sum(e.is_outage for e in felt)
        rows.append(
            Disruption(namespace, len(felt), len(all_of_them) - len(felt), len(workloads), pods[namespace], outages)
        )
    return sorted(rows, key=lambda row: (-row.outages, -row.evictions, row.namespace))
