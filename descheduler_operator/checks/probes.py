"""No API says whether the default scheduler packs. So a few moves are forecast both ways, and their landings tell."""

from descheduler_operator.ledger.scoring import Probe
from descheduler_operator.planning.candidate import Candidate, Landing

# Later moves count on where the earlier ones land, so only the first can tell how the scheduler scores.
_MOST_PROBED, _MOST_NODES_OF_A_PROBE = 8, 100


def is_due(candidate: Candidate) -> bool:
    view = candidate.view
    is_in_doubt = view.spec.leaves_open(candidate.pod.template.scheduler_name) and not view.history.scoring.is_sure
    return is_in_doubt and len(view.moves) < _MOST_PROBED and not candidate.turn.rehearsing


def of(candidate: Candidate, landing: Landing) -> Probe | None:
    """None where so many nodes tie that a landing would tell nothing."""
    view, hold, packs = candidate.view, candidate.proposal.hold, candidate.view.history.scoring.packs
    steered = view.steered | view.nodes.named(landing.steered)
    if hold is not None and view.steers:
        steered = steered | hold
    otherwise = view.forecaster(candidate.pod, surge=candidate.surge, packing=not packs).forecast(steered).nodes
    if max(len(landing.expected), len(otherwise)) > _MOST_NODES_OF_A_PROBE:
        return None
    expected, other = ([view.nodes.names[node] for node in nodes] for nodes in (landing.expected, otherwise))
    return Probe(other, expected) if packs else Probe(expected, other)
