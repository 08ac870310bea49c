"""Surveys the cluster, simulates the advised policy, and tries what further permissions would add to it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import History
from descheduler_operator.planning.context import Options
from descheduler_operator.planning.findings import Kind
from descheduler_operator.planning.plan import Plan, Spared
from descheduler_operator.planning.reasons import Reason
from descheduler_operator.policy.spec import Spec
from descheduler_operator.reporting.input_notes import kinds_missing
from descheduler_operator.simulation import run
from descheduler_operator.simulation.advice.gaps import gaps
from descheduler_operator.simulation.advice.policy import NAME, AdvisedPolicy, Permission
from descheduler_operator.simulation.advice.trial import Trial

Progress = Callable[[str, int, float], None]  # takes what is being tried, and then what `run.Progress` takes


class Extra(NamedTuple):
    """What further permissions add to the advice."""

    permissions: tuple[Permission, ...]
    trial: Trial  # from where the advised policy leaves the cluster

    @property
    def flag(self) -> str:
        return f"--allow {','.join(self.permissions)}"

    @property
    def pays(self) -> bool:
        simulation = self.trial.simulation
        cures = simulation.savings_per_hour > 0 or any(self.trial.cured(kind) > 0 for kind in Kind)
        return bool(cures and simulation.evictions and simulation.settled and not simulation.outages)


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

    @property
    def notes(self) -> list[str]:
        simulation = self.trial.simulation
        notes = (*kinds_missing(simulation.before), *simulation.last_plan.notes)
        return [note.message for note in notes if note.warning]

    @property
    def stuck(self) -> list[Spared]:
        """Those on lost nodes are a finding already."""
        return [each for each in self.trial.simulation.last_plan.spared if each.refusal.reason is not Reason.NODE_LOST]

    def within(self, namespace: str) -> Self:
        extras = (extra._replace(trial=extra.trial.within(namespace)) for extra in self.extras)
        return replace(
            self,
            trial=self.trial.within(namespace),
            extras=[extra for extra in extras if extra.pays],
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
    only_the_policy: bool = False,
) -> Advice:
    policy, missing = AdvisedPolicy(frozenset(allowed)), list(gaps(snapshot))
    found = dict(cycle.findings(snapshot, policy.spec, now))
    if missing:
        found[Kind.FREEABLE] = []  # a node looks light when its pods are left out
    simulation = run.simulate(snapshot, [(NAME, policy.spec)], History(), now, progress=partial(progress, "the policy"))
    trial = Trial.of(simulation, policy.spec, now, found)
    extras = [] if only_the_policy else [extra for extra in _extras(policy, trial, progress) if extra.pays]
    advice = Advice(policy=policy, trial=trial, gaps=missing, extras=extras, existing=[name for name, _ in existing])
    if only_the_policy or not existing:
        return advice
    try:
        simulation = run.simulate(snapshot, existing, history, now, progress=partial(progress, "your policies"))
    except BadInput as error:
        return replace(advice, existing_fault=error.args[0])
    return replace(advice, existing_trial=Trial.of(simulation, policy.spec, now, found))


def _extras(policy: AdvisedPolicy, trial: Trial, progress: Progress) -> Iterator[Extra]:
    for some in _worth_trying(policy, trial):
        permissions = tuple(permission for permission in Permission if permission in some)
        # Without triggers there are far fewer cycles to simulate, and only the time to settle is lost.
        spec = AdvisedPolicy(policy.allowed | some).spec.model_copy(update={"triggers": []})
        shown = partial(progress, f"--allow {','.join(permissions)}")
        simulation = run.simulate(trial.simulation.after, [(NAME, spec)], History(), trial.end, progress=shown)
        yield Extra(permissions, Trial.of(simulation, policy.spec, trial.end, trial.after))


def _worth_trying(policy: AdvisedPolicy, trial: Trial) -> Iterator[set[Permission]]:
    """Each permission that frees a pod alone, and then all that some pod needs together with another."""
    last = trial.simulation.last_plan

    def plan_with(some: set[Permission]) -> Plan:
        spec = AdvisedPolicy(policy.allowed | some).spec
        return cycle.plan(trial.simulation.after, spec, History(), trial.end, Options(surveys=False))

    def still_holding(plan: Plan, some: set[Permission]) -> set[Permission]:
        freed = set().union(*(_held_for(permission, last) for permission in some))
        return {each for each in Permission if _held_for(each, plan) & freed} - some - policy.allowed

    together: set[Permission] = set()
    for permission in Permission:
        if permission not in policy.allowed and _held_for(permission, last):
            if (plan := plan_with({permission})).moves:
                yield {permission}
            if more := still_holding(plan, {permission}):
                together |= {permission, *more}
    while together and (more := still_holding(plan := plan_with(together), together)):
        together |= more
    if together and plan.moves:
        yield together


def _held_for(permission: Permission, plan: Plan) -> set[str]:
    return {spared.pod.uid for spared in plan.spared if spared.refusal.reason is permission.lifts}
