"""What the operator remembers between cycles. The ledger stores it, and the planner only reads it."""

from enum import StrEnum

from msgspec import Struct

from descheduler_operator.cluster.wire import OwnerReference
from descheduler_operator.cluster.workloads import workload_key


class Intent(StrEnum):
    MOVE = "move"
    RESTART = "restart"
    CLEAN_UP = "cleanUp"


class Outcome(StrEnum):
    IN_PROGRESS = "InProgress"
    MOVED = "Moved"
    RESTARTED = "Restarted"
    REMOVED = "Removed"
    RETURNED = "Returned"
    PENDING = "Pending"
    FAILED = "Failed"


class Terms(Struct, frozen=True):
    """The policy's deadlines and penalties, in seconds. An attempt carries them, so it can outlive its policy."""

    place_within: float = 150
    ready_within: float = 600
    initial_backoff: float = 600
    max_backoff: float = 21600
    halt_after: int = 3
    remember_for: float = 21600


class Attempt(Struct, kw_only=True, omit_defaults=True, eq=False):
    """One eviction. It is kept for a while after its outcome, until usage readings cover it."""

    id: str
    policy: str
    generation: int = 0
    profile: str = ""
    strategy: str
    step: str = ""
    intent: Intent
    reason: str = ""
    figures: dict[str, float] = {}
    problems: dict[str, float] = {}
    pod_uid: str
    namespace: str
    name: str
    was_ready: bool = True
    owner: OwnerReference | None = None
    top_owner: OwnerReference
    source: str
    started: float
    terms: Terms = Terms()
    expected: list[str] = []
    booked: str = ""
    steered: list[str] = []
    usage: dict[str, float] = {}
    # The replacement is a pod that was not there before. Creation times tell that without trusting our clock.
    newest_sibling: float = 0
    newest_siblings: list[str] = []
    surge: bool = False
    annotation_before: str | None = None
    sampled: bool = False
    blind: bool = False
    provisioning: bool = False
    trial: bool = False
    confirmed: bool = False  # the API server is known to have accepted it
    background: bool = False  # a webhook is finishing it
    seen_in_progress: bool = False
    replacement_uid: str = ""
    landed: str = ""
    landed_at: float | None = None
    in_vain: bool = False  # it landed elsewhere, but no better
    outcome: Outcome = Outcome.IN_PROGRESS
    message: str = ""
    closed: float | None = None

    @property
    def workload(self) -> str:
        return workload_key(self.namespace, self.top_owner)

    @property
    def pod(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def is_open(self) -> bool:
        return self.outcome is Outcome.IN_PROGRESS

    @property
    def awaits_node(self) -> bool:
        return self.is_open and not self.landed and self.intent is not Intent.CLEAN_UP


class Backoff(Struct, kw_only=True):
    until: float
    count: int
    cause: str


class Counters(Struct, kw_only=True):
    """What a policy's running cycle has spent, so that neither a recheck nor a restart passes a limit."""

    started: float
    generation: int = 0
    total: int = 0
    by_node: dict[str, int] = {}
    by_namespace: dict[str, int] = {}
    by_step_and_node: dict[str, int] = {}
    unready_by_workload: dict[str, int] = {}


class Goal(Struct, kw_only=True, omit_defaults=True):
    """Work that takes more than a cycle: nodes being relieved or emptied, or room being made for a pod."""

    step: str
    sources: list[str]
    expires: float
    patience: float  # each eviction for the goal puts its expiry this far ahead
    destinations: list[str] = []
    steered: list[str] = []
    remaining: int = 0  # evictions that the steering is still held for
    waiting_uid: str = ""


class Problem(Struct, kw_only=True):
    """How bad a problem was when we last acted on it, and how often it has been as bad again."""

    severity: float
    expires: float
    recurrences: int = 0


class Churn(Struct, kw_only=True):
    """How many of a workload's pods we have moved lately."""

    moves: int
    expires: float


class Account(Struct, kw_only=True):
    """One policy's part of the history."""

    uid: str = ""
    evicted: int = 0
    outcomes: dict[str, int] = {}
    counters: Counters | None = None
    goals: list[Goal] = []
    freed_nodes: list[str] = []
    nodes_unhealthy_at: float | None = None


class History(Struct, kw_only=True):
    attempts: list[Attempt] = []
    accounts: dict[str, Account] = {}  # by policy
    backoffs: dict[str, Backoff] = {}  # by workload
    churn: dict[str, Churn] = {}  # by workload
    failures: dict[str, float] = {}  # by workload, when its replacement last failed to start
    problems: dict[str, Problem] = {}
    taints: dict[str, float] = {}  # by node, when our taint expires
    next_trial: float | None = None  # set while halted

    @property
    def open_attempts(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.is_open]

    def held_nodes(self, now: float) -> dict[str, float]:
        """The nodes that unfinished goals keep steered, and until when at most."""
        waiting = {(attempt.policy, attempt.step) for attempt in self.attempts if attempt.awaits_node}
        return {
            node: goal.expires
            for policy, account in self.accounts.items()
            for goal in account.goals
            if goal.expires > now and (goal.remaining > 0 or (policy, goal.step) in waiting)
            for node in goal.steered
        }
