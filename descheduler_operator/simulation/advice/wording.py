"""The sentences of the advice, which the terminal, the JSON and the report share. Kinds are never added together."""

from collections.abc import Sequence

from descheduler_operator.planning.findings import Kind
from descheduler_operator.planning.phrases import count, duration, listing
from descheduler_operator.planning.plan import Spared
from descheduler_operator.planning.reasons import Reason
from descheduler_operator.reporting.input_notes import kinds_missing
from descheduler_operator.simulation.advice.adviser import Advice
from descheduler_operator.simulation.advice.extras import Extra
from descheduler_operator.simulation.advice.policy import Permission
from descheduler_operator.simulation.advice.trial import Trial

# A pod on a lost node is a finding already, and nothing is wrong with one whose node is merely not worth emptying.
_NOT_STUCK = (Reason.NODE_LOST, Reason.NODE_HELD, Reason.NODE_FILLED, Reason.NODE_KEPT, Reason.SAVES_TOO_LITTLE)


def summary(advice: Advice) -> str:
    return f"{headline(advice)} {outcome(advice)}".strip()


def headline(advice: Advice) -> str:
    """What is wrong, the worst first."""
    trial = advice.trial
    sentences = [f"The input {gap}." for gap in advice.gaps]
    if trial.findings:
        found = _leading([finding.kind.of(finding.count) for finding in trial.findings], 2)
        sentences.append(f"In {advice.namespace}, found {found}." if advice.namespace else f"Found {found}.")
    elif advice.gaps or trial.simulation.before.unreadable:
        sentences.append("We found nothing wrong in what we could see.")
    elif advice.namespace:
        sentences.append(f"We found nothing wrong in {advice.namespace}.")
    else:
        nodes = count(len(trial.simulation.nodes), "node")
        sentences.append(f"The cluster is healthy: we found nothing wrong on its {nodes}.")
    return " ".join(sentences)


def outcome(advice: Advice) -> str:
    """What the policy does about it, net of what it makes worse."""
    trial, simulation = advice.trial, advice.trial.simulation
    if not simulation.evictions:
        further = " without further permission" if advice.extras else ""
        return f"The policy can fix none of this{further}." if trial.findings else "The policy would evict nothing."
    if not simulation.settled:
        return f"Do not run the policy here. {simulation.summary}"
    outages = count(simulation.outages, "outage") if simulation.outages else "no outage"
    price = f"{count(len(simulation.evictions), 'eviction')} and {outages}, in {duration(simulation.seconds)}"
    fixes = [_share(finding.kind, finding.fixable, finding.count) for finding in trial.findings if finding.fixable]
    gain = f"fixes {_leading(fixes, 2)}" if fixes else "eases some cases, but leaves as many"
    worse = [kind.of(-cured) for kind, cured in trial.changes.items() if cured < 0]
    sentences = [f"With {price}, the policy {gain}."]
    eased = {kind: trial.left(kind) - len(trial.before[kind]) + trial.cured(kind) for kind in Kind}
    if milder := [kind.of(number) for kind, number in eased.items() if number > 0]:
        sentences.append(f"Of those cases, some only get milder, and end as {_leading(milder, 1)}.")
    if simulation.nodes_saved and simulation.savings_per_hour > 0 and not advice.namespace:
        freed = count(simulation.nodes_saved, "node")
        sentences.append(f"It leaves {freed} fewer in use, worth {simulation.savings_in_words}.")
    return " ".join([*sentences, f"It adds {_leading(worse, 2)}."] if worse else sentences)


def _share(kind: Kind, part: int, whole: int) -> str:
    return f"{part:,} of {kind.of(whole)}" if whole > 1 else kind.of(1).replace("1", "the", 1)


def _leading(phrases: Sequence[str], most: int) -> str:
    """The first few, and how many kinds there are besides."""
    rest = len(phrases) - most
    *others, last = [*phrases[:most], f"problems of {rest} lesser kinds"] if rest > 1 else phrases
    return f"{', '.join(others)}, and {last}" if others else last


def about_existing(advice: Advice) -> str:
    if advice.existing_fault:
        return f"Your policies cannot be simulated: {advice.existing_fault}."
    if (trial := advice.existing_trial) is None:
        return ""
    subject = f"your {'policy' if len(advice.existing) == 1 else 'policies'} {listing(advice.existing, 3)}"
    more = {kind: trial.left(kind) - advice.trial.left(kind) for kind in Kind}
    behind = [kind.of(number) for kind, number in more.items() if number > 0]
    leaves = f"also leave {_leading(behind, 2)}" if behind else "leave no more than the advised one"
    return f"Run live, {subject} would {leaves}. {trial.simulation.summary}"


def notes(advice: Advice) -> list[str]:
    """The warnings about the input, and about the user's own policies."""
    trials = filter(None, (advice.trial, advice.existing_trial))
    found = kinds_missing(advice.trial.simulation.before)
    found += [note for trial in trials for note in trial.simulation.last_plan.notes if note.warning]
    return list(dict.fromkeys(note.message for note in found))


def stuck(advice: Advice) -> list[Spared]:
    return [each for each in advice.trial.simulation.last_plan.spared if each.refusal.reason not in _NOT_STUCK]


def hints(advice: Advice) -> dict[Reason, str]:
    """In place of a reason's own, which is for someone who writes a policy and watches it run."""
    found = {each.lifts: f"Give --allow {each}." for each in Permission if each not in advice.policy.allowed}
    if Reason.LAST_READY_POD in found:
        found[Reason.LAST_READY_POD] = "Add a replica or, for a Deployment, give --allow surge."
    return found | {Reason.DISRUPTION_BUDGET: "Loosen the PodDisruptionBudget, or add a replica."}


def what_it_buys(extra: Extra, advice: Advice) -> list[str]:
    cures = {kind: kind.of(cured) for kind, cured in extra.changes.items() if cured > 0}
    if extra.freed:
        cures[Kind.FREEABLE] += f", costing {advice.trial.simulation.cost_in_words(extra.freed)}"
    return [*cures.values(), *(f"but it adds {kind.of(-cured)}" for kind, cured in extra.changes.items() if cured < 0)]


def what_it_takes(extra: Extra) -> list[str]:
    meaning = [f"{extra.permissions[0].meaning}."] if len(extra.permissions) == 1 else []
    return [*meaning, f"By one plan's estimate, {count(len(extra.evicted), 'more eviction')} would fix:"]


def side_effects(trial: Trial) -> list[str]:
    """The cases that the evictions themselves bring about. The counts of what is fixable are net of these."""
    caused = ((kind, trial.caused(kind)) for kind in Kind)
    return [f"{kind.of(len(cases))}, such as {cases[0]}" for kind, cases in caused if cases]
