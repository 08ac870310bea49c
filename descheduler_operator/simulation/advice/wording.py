"""The sentences of the advice, which the terminal, the JSON and the report share."""

from descheduler_operator.planning.findings import Kind
from descheduler_operator.planning.phrases import count, duration, listing
from descheduler_operator.simulation.advice.search import Advice, Extra
from descheduler_operator.simulation.advice.trial import Trial

_HARMS = [kind for kind in Kind if kind.worth and kind is not Kind.FREEABLE]


def headline(advice: Advice) -> str:
    trial, simulation = advice.trial, advice.trial.simulation
    if not trial.findings:
        return f"The cluster is healthy: we found nothing wrong on its {count(len(simulation.nodes), 'node')}."
    found, fixed = _totals(trial)
    if not advice.recipe.parts:
        further = " without further permission" if advice.extras else ""
        return f"Found {count(found, 'problem')}, and nothing that evictions can fix{further}."
    several = len(advice.recipe.parts_by_policy) > 1
    subject = "two advised policies fix" if several else "advised policy fixes"
    return (
        f"The {subject} {fixed:,} of {count(found, 'problem')} with {count(len(simulation.evictions), 'eviction')} and"
        f" no outage, and {'settle together' if several else 'settles'} in {duration(simulation.seconds)}."
    )


def about_existing(advice: Advice) -> str:
    if advice.existing_fault:
        return f"Your policies cannot be simulated: {advice.existing_fault}."
    if (trial := advice.existing_trial) is None:
        return ""
    found, fixed = _totals(trial)
    subject = "policy" if len(advice.existing) == 1 else "policies"
    return (
        f"Run live, your {subject} {listing(advice.existing, 3)} would leave {found - fixed:,} of"
        f" {count(found, 'problem')} unfixed. {trial.simulation.summary}"
    )


def what_it_buys(extra: Extra) -> list[str]:
    trial = extra.trial
    cures = [kind.of(trial.cured(kind)) for kind in _HARMS if trial.cured(kind) > 0]
    if trial.nodes_saved:
        cures.append(f"{Kind.FREEABLE.of(trial.nodes_saved)}, saving {trial.simulation.savings_in_words}")
    return cures


def what_it_takes(extra: Extra) -> list[str]:
    meaning = [f"{extra.permissions[0].meaning}."] if len(extra.permissions) == 1 else []
    return [*meaning, f"For {count(len(extra.trial.simulation.evictions), 'more eviction')}, it would fix:"]


def side_effects(trial: Trial) -> list[str]:
    """The cases that the evictions themselves bring about. The counts of what is fixable are net of these."""
    caused = ((kind, trial.caused(kind)) for kind in _HARMS)
    return [f"{kind.of(len(cases))}, such as {cases[0]}" for kind, cases in caused if cases]


def _totals(trial: Trial) -> tuple[int, int]:
    return sum(finding.count for finding in trial.findings), sum(finding.fixable for finding in trial.findings)
