"""What the operator remembers between cycles. The ledger stores it, and the planner only reads it."""

from enum import StrEnum

from msgspec import Struct, field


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


class Attempt(Struct, kw_only=True, omit_defaults=True):
    """One eviction. It is kept for a while after its outcome, until usage readings cover it."""

    id: str
    policy: str
    strategy: str
    intent: Intent
    pod_uid: str
    namespace: str
    name: str
    workload: str
    source: str
    started: float
    expected: list[str] = []
    usage: dict[str, float] = {}
    surge: bool = False
    blind: bool = False
    provisioning: bool = False
    trial: bool = False
    replacement_uid: str = ""
    landed: str = ""
    outcome: Outcome = Outcome.IN_PROGRESS
    closed: float | None = None


class Backoff(Struct, kw_only=True):
    until: float
    count: int
    cause: str


class Counters(Struct, kw_only=True):
    """What a policy's running cycle has spent, so that neither a recheck nor a restart passes a limit."""

    started: float
    total: int = 0
    by_node: dict[str, int] = {}
    by_namespace: dict[str, int] = {}
    unready_by_workload: dict[str, int] = {}


class Goal(Struct, kw_only=True, omit_defaults=True):
    """Work that takes more than a cycle: nodes being relieved or emptied, or room being made for a pod."""

    step: str
    sources: list[str]
    progressed: float
    destinations: list[str] = []
    steered: list[str] = []
    waiting_uid: str = ""
    waiting_pod: str = ""


class Problem(Struct, kw_only=True):
    """How bad a problem was when we last acted on it, and how often it has been as bad again."""

    severity: float
    acted: float
    recurrences: int = 0


class History(Struct, kw_only=True):
    attempts: list[Attempt] = []
    backoffs: dict[str, Backoff] = field(default_factory=dict)  # by workload
    counters: dict[str, Counters] = field(default_factory=dict)  # by policy
    goals: dict[str, list[Goal]] = field(default_factory=dict)  # by policy
    problems: dict[str, Problem] = field(default_factory=dict)
    halted_since: float | None = None
    nodes_unhealthy_at: float | None = None

    @property
    def open_attempts(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.outcome is Outcome.IN_PROGRESS]
