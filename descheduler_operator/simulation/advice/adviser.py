"""Surveys the cluster, simulates the advised policy, and tries what further permissions would add to it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import History
from descheduler_operator.planning.findings import Kind
from descheduler_operator.policy.spec import Spec
from descheduler_operator.simulation import run
from descheduler_operator.simulation.advice.extras import Extra, extras, worth_offering
from descheduler_operator.simulation.advice.gaps import gaps
from descheduler_operator.simulation.advice.policy import NAME, AdvisedPolicy, Permission
from descheduler_operator.simulation.advice.trial import Trial

Progress = Callable[[str, int, float], None]  # takes what is being tried, and then what `run.Progress` takes


@dataclass(frozen=True, kw_only=True)
class Advice:
    policy: AdvisedPolicy
    trial: Trial
    gaps: list[str]
    extras: list[Extra]  # only those that pay
    existing: list[str]  # the policies that the cluster has
    existing_trial: Trial | None = None
    existing_fault: str = ""  # why they could not be simulated
    namespace: str = ""  # of the one team that it is about

    def within(self, namespace: str) -> Self:
        return replace(
            self,
            trial=self.trial.within(namespace),
            extras=worth_offering([extra.within(namespace) for extra in self.extras]),
            existing_trial=self.existing_trial.within(namespace) if self.existing_trial else None,
            namespace=namespace,
        )


def advise(
    snapshot: Snapshot,
    existing: Sequence[tuple[str, Spec]],
    history: History,
    now: float,
    allowed: Iterable[Permission] = (),
    progress: Progress = lambda *_: None,
    *,
    schedulers: Mapping[str, str] = {},
    only_the_policy: bool = False,
) -> Advice:
    policy, missing = AdvisedPolicy(frozenset(allowed), schedulers), list(gaps(snapshot))
    found = dict(cycle.findings(snapshot, policy.spec, now))
    if missing:
        found[Kind.FREEABLE] = []  # a node looks light when its pods are left out
    simulation = run.simulate(snapshot, [(NAME, policy.spec)], History(), now, progress=partial(progress, "the policy"))
    trial = Trial.of(simulation, policy.spec, now, found)
    further = [] if only_the_policy else extras(policy, trial)
    advice = Advice(policy=policy, trial=trial, gaps=missing, extras=further, existing=[name for name, _ in existing])
    if only_the_policy or not existing:
        return advice
    try:
        simulation = run.simulate(snapshot, existing, history, now, progress=partial(progress, "your policies"))
    except BadInput as error:
        return replace(advice, existing_fault=error.args[0])
    return replace(advice, existing_trial=Trial.of(simulation, policy.spec, now, found))
