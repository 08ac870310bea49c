"""What the operator remembers between cycles. The ledger stores it, and the planner reads it.

Every part is immutable. `transitions` holds the only functions that make one history from another.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from descheduler_operator.cluster.wire import OwnerReference
from descheduler_operator.cluster.workloads import workload_key
from descheduler_operator.ledger.goals import Goal, Savings
from descheduler_operator.ledger.scoring import Probe, Scoring
from descheduler_operator.ledger.tallies import Tally

CHURN_SECONDS = 3600
DENIED = "Denied"  # the cause of a back-off after a webhook's refusal, or its failure to answer
# A team sets its pods' grace period and minReadySeconds. Neither puts a deadline off by more than this.
MOST_PATIENCE_SECONDS = 900
_SECONDS_TO_ATTACH = 60


def namespace_of(workload: str) -> str:
    return workload.partition("/")[0]


class Intent(StrEnum):
    MOVE = "move"
    RESTART = "restart"
    CLEAN_UP = "cleanUp"


def is_disruptive(intent: Intent, *, was_ready: bool) -> bool:
    """Clearing away a pod that serves nobody, and that nothing replaces, spends no budget and is no churn."""
    return was_ready or intent is not Intent.CLEAN_UP


class Outcome(StrEnum):
    IN_PROGRESS = "InProgress"
    MOVED = "Moved"
    RESTARTED = "Restarted"
    REMOVED = "Removed"
    RETURNED = "Returned"
    PENDING = "Pending"
    FAILED = "Failed"


class Verdict(NamedTuple):
    outcome: Outcome
    message: str = ""
    is_nobodys_fault: bool = False


class Terms(Struct, frozen=True):
    """The policy's deadlines and penalties, in seconds. An attempt carries them, so it can outlive its policy."""

    place_within: float = 150
    ready_within: float = 600
    initial_backoff: float = 600
    max_backoff: float = 21600
    halt_after: int = 3
    remember_for: float = 21600


# What each mechanism has to remember. `engine.mechanisms` holds what each one does.
class ByEviction(Struct, frozen=True, tag=True):
    pass


class BySurge(Struct, frozen=True, tag=True):
    template_hash: str
    seen_detached: bool = False
    giving_back: Verdict | None = None  # once this is set, the old pod is only ever attached again


class ByRollout(Struct, frozen=True, tag=True):
    """A surge as earlier releases made it, by an annotation of the Deployment's template."""

    annotation_before: str | None = None


class ByMigration(Struct, frozen=True, tag=True):
    seen_in_progress: bool = False


Means = ByEviction | BySurge | ByRollout | ByMigration


class Attempt(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One eviction. It is kept for a while after its outcome, until usage readings cover it."""

    # Who wanted it, and why.
    id: str
    policy: str
    generation: int = 0
    profile: str = ""
    strategy: str
    step: str = ""
    intent: Intent
    reason: str = ""
    figures: Mapping[str, float] = {}
    problems: Mapping[str, float] = {}

    # The pod.
    pod_uid: str
    namespace: str
    name: str
    was_ready: bool = True
    owner: OwnerReference | None = None
    top_owner: OwnerReference
    replicas: int = 0  # that its workload wants
    source: str
    usage: Mapping[str, float] = {}
    # The replacement is a pod that was not there before. Creation times tell that without trusting our clock.
    newest_sibling: float = 0
    newest_siblings: Sequence[str] = ()

    # What the planner expected.
    started: float
    terms: Terms = Terms()
    means: Means = ByEviction()
    expected: Sequence[str] = ()
    probe: Probe | None = None
    booked: str = ""
    no_gain_on: frozenset[str] = frozenset()  # landing on one of these nodes would be in vain
    steered: Sequence[str] = ()
    sampled: bool = False
    blind: bool = False
    provisioning: bool = False
    trial: bool = False
    only_has_to_land: bool = False  # nobody expects its replacement to become available

    # What has happened so far.
    confirmed: bool = False  # the API server is known to have accepted it
    replacement_uid: str = ""
    landed: str = ""
    landed_at: float | None = None
    in_vain: bool = False  # it landed, but no better
    lost_node: str = ""  # one that it depended on, so that a failure says nothing of other pods
    outcome: Outcome = Outcome.IN_PROGRESS
    message: str = ""
    is_nobodys_fault: bool = False  # as when a pause calls a surge off
    closed: float | None = None

    @property
    def workload(self) -> str:
        return workload_key(self.namespace, self.top_owner)

    @property
    def pod(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def place_by(self) -> float:
        return self.started + self.terms.place_within

    @property
    def end_by(self) -> float:
        return self.place_by + self.terms.ready_within

    @property
    def detached_until(self) -> float:
        """After this, anyone may attach a surge's old pod again."""
        return self.end_by + _SECONDS_TO_ATTACH

    @property
    def method(self) -> str:
        """As records name it."""
        return "Eviction" if isinstance(self.means, ByEviction) else "Migration" if self.background else "Surge"

    @property
    def background(self) -> bool:
        """A webhook is finishing it, and the pod runs until then."""
        return isinstance(self.means, ByMigration)

    @property
    def is_open(self) -> bool:
        return self.outcome is Outcome.IN_PROGRESS

    @property
    def awaits_node(self) -> bool:
        return self.is_open and not self.landed and self.intent is not Intent.CLEAN_UP

    @property
    def went_badly(self) -> bool:
        is_bad = self.in_vain or self.outcome in (Outcome.RETURNED, Outcome.PENDING, Outcome.FAILED)
        return is_bad and not self.is_nobodys_fault


class Backoff(Struct, frozen=True, kw_only=True):
    until: float
    count: int
    cause: str


class Counters(Struct, frozen=True, kw_only=True):
    """What a policy has spent in this interval, so that no recheck, trigger or restart passes a limit."""

    started: float
    generation: int = 0
    total: int = 0
    by_node: Mapping[str, int] = {}
    by_namespace: Mapping[str, int] = {}
    by_step_and_node: Mapping[str, int] = {}
    unready_by_workload: Mapping[str, int] = {}


class Problem(Struct, frozen=True, kw_only=True):
    """How bad a problem was when we last acted on it, and how often it has been as bad again."""

    severity: float
    expires: float
    recurrences: int = 0


class Churn(Struct, frozen=True, kw_only=True):
    """How many of a workload's pods we have moved lately."""

    moves: int
    expires: float


class Shortfall(Struct, frozen=True, kw_only=True):
    """An owner still owes a replacement. Where it cannot be read, the pods that are left must not pass for its size."""

    replicas: int
    due: float


class Account(Struct, frozen=True, kw_only=True):
    """One policy's part of the history."""

    uid: str = ""
    aims: str = ""  # a digest of the parts of the spec that its goals rest on
    evicted: int = 0
    outcomes: Mapping[str, int] = {}
    counters: Counters | None = None
    goals: Sequence[Goal] = ()
    freed_nodes: Sequence[str] = ()
    savings: Savings = Savings()
    nodes_unhealthy_at: float | None = None
    budgets: Sequence[Tally] = ()  # what it has spent of each
    by_namespace: Tally | None = None  # its evictions, and so the most subjects that each can have in those budgets
    last_hour: Tally = Tally(per="Workload", period=CHURN_SECONDS)
    churning: Mapping[str, float] = {}  # by workload, until when its last hour has over twice its replicas

    def tally_for(self, per: str, period: float) -> Tally:
        """A budget that is new or edited starts with what the others have counted."""
        alike = [tally for tally in (*self.budgets, self.last_hour) if tally.per == per]
        if exact := next((tally for tally in alike if tally.period == period), None):
            return exact
        return Tally(per=per, period=period, slices=max(alike, key=lambda tally: tally.period).slices if alike else {})


class History(Struct, frozen=True, kw_only=True):
    attempts: Sequence[Attempt] = ()  # oldest first
    accounts: Mapping[str, Account] = {}  # by policy
    backoffs: Mapping[str, Backoff] = {}  # by workload, or by namespace for all of its workloads
    churn: Mapping[str, Churn] = {}  # by workload
    failures: Mapping[str, float] = {}  # by workload, when its replacement last failed to start
    problems: Mapping[str, Problem] = {}
    taints: Mapping[str, float] = {}  # by node, when our taint expires
    next_trial: float | None = None  # set while the cluster is halted
    halts: Mapping[str, Backoff] = {}  # by namespace, when it may make a trial move of its own
    shortfalls: Mapping[str, Shortfall] = {}  # by the UID of a direct owner
    scoring: Scoring = Scoring()  # the default scheduler's

    @property
    def open_attempts(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.closed is None]

    @property
    def budget_subjects(self) -> int:
        return sum(len(tally.slices) for account in self.accounts.values() for tally in account.budgets)

    def next_trial_in(self, namespace: str) -> float | None:
        """None unless it is halted."""
        return self.halts[namespace].until if namespace in self.halts else self.next_trial

    def attempt(self, identifier: str) -> Attempt:
        return next(attempt for attempt in reversed(self.attempts) if attempt.id == identifier)

    def held_nodes(self, now: float, but_for: tuple[str, str] | None = None) -> dict[str, float]:
        """The nodes that goals keep steered, and until when at most.

        A finished goal's nodes are held for as long as its step still moves pods, which would otherwise fill them.
        `but_for` is a policy and a step to leave out.
        """
        goals = [(policy, goal) for policy, own in self.accounts.items() for goal in own.goals if goal.expires > now]
        at_work = {(policy, goal.step) for policy, goal in goals if goal.remaining > 0}
        at_work |= {(attempt.policy, attempt.step) for attempt in self.open_attempts if attempt.awaits_node}
        at_work -= {but_for}
        return {node: goal.expires for policy, goal in goals if (policy, goal.step) in at_work for node in goal.steered}
