"""Chooses the policy. Each candidate starts where the chosen parts left off, so only its own work is simulated."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median
from typing import NamedTuple

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.engine import cycle
from descheduler_operator.ledger.history import History
from descheduler_operator.packing.prices import Prices
from descheduler_operator.planning.findings import LIGHT_PERCENT, Kind, Survey
from descheduler_operator.planning.plan import Spared
from descheduler_operator.planning.reasons import Reason
from descheduler_operator.policy.costs import Costs
from descheduler_operator.policy.spec import Spec
from descheduler_operator.simulation import run
from descheduler_operator.simulation.advice import parts
from descheduler_operator.simulation.advice.parts import RULES, Part
from descheduler_operator.simulation.advice.pools import pool_of
from descheduler_operator.simulation.advice.recipe import Permission, Recipe, sidecar_scratch
from descheduler_operator.simulation.advice.survey import survey
from descheduler_operator.simulation.advice.trial import Trial

Progress = Callable[[str, int, float], None]  # takes what is being tried, and then what `run.Progress` takes
Parts = tuple[Part, ...]


class _Choice(NamedTuple):
    parts: Parts
    trial: Trial  # the latest, which ends where these parts lead
    profit: int = 0  # of the latest addition


# The thresholds to try, in percent of a node.
_TAKERS_UNDER, _EMPTIED_UNDER = (40, 65), (LIGHT_PERCENT, 50)
_MOST_POOLS = 6
_LEAST_PERCENT_FREED = 2
# What a pod is spared for when other moves have taken the room that it needed.
_CROWDED_OUT = {Reason.NEEDS_STEERING, Reason.NO_GAIN, Reason.WOULD_RETURN, Reason.WOULD_LAND_BADLY, Reason.CONFLICT}


class Extra(NamedTuple):
    """What further permissions add to the advice."""

    permissions: tuple[Permission, ...]
    trial: Trial

    @property
    def flag(self) -> str:
        return f"--allow {','.join(self.permissions)}"


@dataclass(frozen=True, kw_only=True)
class Advice:
    recipe: Recipe
    trial: Trial  # of the recipe's policies, from the cluster as it is
    extras: list[Extra]  # only those that pay
    stuck: list[Spared]  # the pods that stand in the way of curing what is left
    existing: list[str]  # the policies that the cluster has
    existing_trial: Trial | None = None
    existing_fault: str = ""  # why they could not be simulated

    @property
    def needless(self) -> list[Permission]:
        useful = {permission for extra in self.extras for permission in extra.permissions}
        return [permission for permission in Permission if permission not in self.recipe.allowed | useful]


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
    search = _Search(snapshot, now, frozenset(allowed), progress)
    recipe, trial = search.choose()
    extras = [] if only_the_policy else search.extras(recipe, trial)
    stuck = search.stuck(recipe, trial)
    advice = Advice(recipe=recipe, trial=trial, extras=extras, stuck=stuck, existing=[name for name, _ in existing])
    if only_the_policy or not existing or not trial.findings:
        return advice
    try:
        simulation = run.simulate(snapshot, existing, history, now, progress=partial(progress, "your policies"))
    except BadInput as error:
        return replace(advice, existing_fault=error.args[0])
    return replace(advice, existing_trial=Trial(simulation, now, trial.before))


class _Search:
    def __init__(self, snapshot: Snapshot, now: float, allowed: frozenset[Permission], progress: Progress) -> None:
        self._snapshot, self._now, self._progress = snapshot, now, progress
        self._found = survey(snapshot, now)
        self._empty = Recipe(parts=(), allowed=allowed, scratch=sidecar_scratch(snapshot))
        self._obstacles: set[str] = set()  # every reason for which a candidate had to spare a pod

    def _simulate(self, what: str, recipe: Recipe, after: Trial | None = None) -> Trial:
        snapshot, now, found = self._snapshot, self._now, self._found
        if after:
            snapshot, now, found = after.simulation.after, after.end, after.after
        policies = recipe.policies or [("none", Spec())]
        simulation = run.simulate(snapshot, policies, History(), now, progress=partial(self._progress, what))
        self._obstacles |= {spared.refusal.reason for spared in simulation.last_plan.spared}
        return Trial(simulation, now, found, after)

    def _try(self, what: str, some: Parts, after: Trial | None = None) -> Trial:
        return self._simulate(what, replace(self._empty, parts=some), after)

    def choose(self) -> tuple[Recipe, Trial]:
        tried = self._rules_for(self._found)
        first = self._try("placement rules", tried)
        choice = _Choice(tuple(part for part in tried if self._pays(part, first) or self._guards(part)), first)
        choice = self._with_relief(Kind.HOT_BY_USAGE, self._with_duplicates(self._with_spread_first(choice)))
        # Relieving a node by its requests undoes packing it, so only one of the two is advised.
        rivals = self._with_relief(Kind.HOT_BY_REQUESTS, choice), self._with_consolidation(choice)
        best = max(rivals, key=lambda rival: rival.profit)
        recipe = replace(self._empty, parts=best.parts, budget_per=best.trial.tightest_budget, has_window=True)
        return self._paced(recipe, first)

    def _paced(self, recipe: Recipe, rules_alone: Trial) -> tuple[Recipe, Trial]:
        """Hurrying changes the order of the moves, and so who gets the last room. It must cost no rule anything."""

        def shortfall(result: tuple[Recipe, Trial]) -> int:
            return result[1].shortfall(rules_alone, {part.cures for part in recipe.parts} & RULES.keys())

        quick = self._confirmed(replace(recipe, hurries=True))
        return min(quick, self._confirmed(recipe), key=shortfall) if shortfall(quick) else quick

    def _confirmed(self, recipe: Recipe) -> tuple[Recipe, Trial]:
        """Simulates the policies as they will be printed, and takes parts out until they settle with no outage."""
        chosen, trial = recipe.parts, self._simulate("the advised policy", recipe)
        if trial.is_sound or not chosen:
            return (recipe if trial.simulation.evictions else self._empty), trial
        looping = set(trial.simulation.looping)

        def is_involved(part: Part) -> bool:
            return any(e.is_outage or e.move.workload.key in looping for e in trial.evictions_of(part))

        culprit = next(filter(is_involved, reversed(chosen)), chosen[-1])
        if culprit.profile == parts.CONSOLIDATION:
            return self._confirmed(replace(recipe, parts=tuple(p for p in chosen if p.profile != culprit.profile)))
        return self._confirmed(replace(recipe, parts=tuple(part for part in chosen if part != culprit)))

    def _rules_for(self, found: Survey) -> Parts:
        return tuple(part for kind, part in RULES.items() if found[kind] or self._guards(part))

    def _guards(self, part: Part) -> bool:
        """A strategy with nothing to cure still keeps the policy's other strategies from breaking its rule."""
        templates = self._snapshot.pods.by_template
        return part.cures is Kind.SKEWED and any(self._found.values()) and any(t.spreads for t in templates)

    def _pays(self, part: Part, trial: Trial) -> bool:
        return bool(trial.evictions_of(part)) and trial.profit_of(part) > 0

    def _with_spread_first(self, choice: _Choice) -> _Choice:
        together, candidate = choice.trial, tuple(map(parts.after_spread, choice.parts))
        spared = (s for s in together.simulation.last_plan.spared if s.strategy == RULES[Kind.SKEWED].strategy)
        if candidate == choice.parts or not any(each.refusal.reason in _CROWDED_OUT for each in spared):
            return choice
        trial = self._try("spread before preferences", candidate)
        is_better = trial.profit > together.profit and not trial.shortfall(together, {part.cures for part in candidate})
        return _Choice(candidate, trial) if trial.is_sound and is_better else choice

    def _with_duplicates(self, choice: _Choice) -> _Choice:
        if not (cases := choice.trial.after[Kind.ONE_NODE]):
            return choice
        part = parts.duplicates(cases)
        trial = self._try("parting replicas", (*choice.parts, part), choice.trial)
        parted = _Choice((*choice.parts, part), trial) if trial.is_sound and self._pays(part, trial) else choice
        gathered = {case.name for case in choice.trial.caused(Kind.ONE_NODE)}
        if any(case.name in gathered for case in parted.trial.after[Kind.ONE_NODE]):
            return _Choice((*choice.parts, parts.as_a_guard(part)), choice.trial)  # what cannot be undone is prevented
        return parted

    def _relief(self, kind: Kind, found: Survey, under: int) -> Parts:
        nodes = self._snapshot.nodes
        hot = Counter(pool_of(nodes.records[nodes.index[case.name]]) for case in found[kind])
        pools = (pool for pool, _ in hot.most_common(_MOST_POOLS))
        return tuple(parts.relief(kind, pool, pool.selector_among(nodes.records), under) for pool in pools)

    def _with_relief(self, kind: Kind, choice: _Choice) -> _Choice:
        """For each pool that is still hot, the threshold that pays best there."""
        best: dict[str, tuple[int, Part]] = {}  # by profile
        latest = choice.trial
        for under in _TAKERS_UNDER:
            if not latest.after[kind]:
                break
            candidates = self._relief(kind, choice.trial.after, under)
            trial = self._try(f"relieving hot nodes onto those under {under}%", choice.parts + candidates, choice.trial)
            for part in candidates:
                if (
                    trial.is_sound
                    and self._pays(part, trial)
                    and trial.profit_of(part) > best.get(part.profile, (0,))[0]
                ):
                    best[part.profile], latest = (trial.profit_of(part), part), trial
        return _Choice(
            (*choice.parts, *(part for _, part in best.values())), latest, sum(profit for profit, _ in best.values())
        )

    def _consolidation(self, under: int, beside: Parts) -> Parts:
        typical_cost = float(median(Prices(self._snapshot.nodes, Costs()).per_hour))
        return parts.consolidation(under, typical_cost, beside)

    def _with_consolidation(self, choice: _Choice) -> _Choice:
        """The threshold rises for as long as that pays more."""
        best = _Choice(choice.parts, choice.trial)
        worth_a_policy = max(1, self._snapshot.nodes.size * _LEAST_PERCENT_FREED // 100)
        for under in _EMPTIED_UNDER if choice.trial.after[Kind.FREEABLE] else ():
            candidate = choice.parts + self._consolidation(under, choice.parts)
            trial = self._try(f"emptying nodes under {under}%", candidate, choice.trial)
            if trial.is_sound and trial.nodes_saved >= worth_a_policy and trial.profit > best.profit:
                best = _Choice(candidate, trial, trial.profit)
            elif trial.nodes_saved * 10 < len(trial.before[Kind.FREEABLE]):
                break  # if so few of the lightest nodes can be emptied, the threshold is not what stops it
        return best

    def stuck(self, recipe: Recipe, after: Trial) -> list[Spared]:
        """A strategy that could move nothing is not advised, yet only it can say why."""
        policies = self._allowing((), self._with_the_rest(recipe, after.after)).policies or [("none", Spec())]
        spared = cycle.plan_in_turn(after.simulation.after, policies, History(), after.end).spared
        return [each for each in spared if each.refusal.reason is not Reason.NOT_IDLE]

    def extras(self, recipe: Recipe, after: Trial) -> list[Extra]:
        """Only a permission that lifts an obstacle which was met can buy anything."""
        further = [permission for permission in Permission if permission not in recipe.allowed]
        extras = [
            self._extra((permission,), self._parts_given(permission, recipe, after.after), after)
            for permission in further
            if permission.lifts in self._obstacles
        ]
        if after.after[Kind.WAITING_FOR_ROOM] and len(needed := self._needed_for_room(further, after)) > 1:
            extras.append(self._extra(needed, (RULES[Kind.WAITING_FOR_ROOM],), after))
        return [extra for extra in extras if extra.trial.is_sound and extra.trial.profit > 0]

    def _allowing(self, permissions: Iterable[Permission], some: Parts) -> Recipe:
        return replace(self._empty, parts=some, allowed=self._empty.allowed.union(permissions))

    def _extra(self, permissions: tuple[Permission, ...], some: Parts, after: Trial) -> Extra:
        what = f"--allow {','.join(permissions)}"
        return Extra(permissions, self._simulate(what, self._allowing(permissions, some), after))

    def _with_the_rest(self, recipe: Recipe, left: Survey) -> Parts:
        """The recipe's parts, and one for each finding that is left and has none."""
        cured = {part.cures for part in recipe.parts}
        some = recipe.parts + tuple(part for part in self._rules_for(left) if part.cures not in cured)
        if left[Kind.ONE_NODE] and Kind.ONE_NODE not in cured:
            some += (parts.duplicates(left[Kind.ONE_NODE]),)
        for kind in (Kind.HOT_BY_USAGE,) if Kind.FREEABLE in cured else (Kind.HOT_BY_USAGE, Kind.HOT_BY_REQUESTS):
            if kind not in cured:
                some += self._relief(kind, left, _TAKERS_UNDER[-1])
        return some

    def _parts_given(self, permission: Permission, recipe: Recipe, left: Survey) -> Parts:
        # Preferences that wait for spread would double the cycles to simulate, for what is only an estimate.
        rest = self._with_the_rest(recipe, left)
        some = tuple(RULES[part.cures] if part.profile == parts.PREFERENCES else part for part in rest)
        cured = {part.cures for part in recipe.parts}
        # The default scheduler spreads, so it is mostly steering that makes consolidation possible.
        if permission is Permission.STEERING and left[Kind.FREEABLE] and Kind.FREEABLE not in cured:
            some = tuple(part for part in some if part.cures is not Kind.HOT_BY_REQUESTS)
            some += self._consolidation(_EMPTIED_UNDER[-1], some)
        return some

    def _needed_for_room(self, further: list[Permission], after: Trial) -> tuple[Permission, ...]:
        """A place opens only if every pod in the way may move, which can take several permissions at once."""

        def opens_a_place(permissions: list[Permission]) -> bool:
            policies = self._allowing(permissions, (RULES[Kind.WAITING_FOR_ROOM],)).policies
            return bool(cycle.plan_in_turn(after.simulation.after, policies, History(), after.end).moves)

        if not opens_a_place(needed := further):
            return ()
        for permission in further:
            fewer = [other for other in needed if other is not permission]
            needed = fewer if opens_a_place(fewer) else needed
        return tuple(needed)
