"""Turns a planned move into an attempt: all that is needed to follow it, after a restart too."""

from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.stores import Stores
from descheduler_operator.cluster.workloads import min_ready_seconds
from descheduler_operator.engine import mechanisms
from descheduler_operator.engine.state import Policy
from descheduler_operator.ledger.history import MOST_PATIENCE_SECONDS, Attempt, Terms
from descheduler_operator.owners.model import succession
from descheduler_operator.planning.plan import Move
from descheduler_operator.policy.drain import DrainSpec
from descheduler_operator.policy.spec import Spec

_MOST_EXPECTED = 100


def new_attempt(move: Move, policy: Policy, spec: Spec, cluster: Stores, identifier: str, now: float) -> Attempt:
    pod, pays_off = move.pod, move.pays_off
    # Those of the cluster now, since a move may have been checked before the last one's replacement appeared.
    family = cluster.pods.owned_by(pod.owner.uid) if pod.owner else []
    siblings = [pod, *move.workload.pods, *family]
    newest = max(sibling.created for sibling in siblings)
    return Attempt(
        id=identifier,
        policy=policy.name,
        generation=policy.generation,
        profile=move.profile,
        strategy=move.strategy,
        step=move.step,
        intent=move.intent,
        reason=move.reason,
        figures=move.figures,
        problems=move.problems,
        pod_uid=pod.uid,
        namespace=pod.namespace,
        name=pod.name,
        was_ready=pod.available,
        owner=pod.owner,
        top_owner=move.workload.owner,
        replicas=move.workload.desired,
        source=pod.node,
        usage=move.usage,
        newest_sibling=newest,
        newest_siblings=sorted({sibling.uid for sibling in siblings if sibling.created == newest}),
        started=now,
        terms=_terms(
            move, spec, succession(cluster.records, pod, family).delay, min_ready_seconds(cluster.records, pod)
        ),
        means=mechanisms.chosen_for(move),
        expected=move.expected[:_MOST_EXPECTED],
        probe=move.probe,
        booked=move.booked,
        no_gain_on=frozenset(node for node in cluster.nodes.readable if not pays_off(node))
        if pays_off
        else frozenset(),
        steered=move.steered,
        sampled=move.sampled,
        blind=move.blind,
        provisioning=move.provisioning,
        trial=move.trial,
        only_has_to_land=isinstance(spec, DrainSpec) and not pod.available,  # a drain is no cure for a crashing pod
    )


def _terms(move: Move, spec: Spec, owners_delay: float, min_ready: float) -> Terms:
    settings = spec.safeguards
    grace = move.pod.template.grace_seconds if spec.grace_period_seconds is None else spec.grace_period_seconds
    to_place = settings.provisioning_timeout if move.provisioning else settings.scheduling_timeout
    return Terms(
        place_within=min(grace + owners_delay, MOST_PATIENCE_SECONDS) + seconds(to_place),
        ready_within=min(min_ready, MOST_PATIENCE_SECONDS) + seconds(settings.ready_timeout),
        initial_backoff=seconds(settings.initial_backoff),
        max_backoff=seconds(settings.max_backoff),
        halt_after=settings.halt_after_failures,
        remember_for=seconds(settings.recurrence_window),
    )
