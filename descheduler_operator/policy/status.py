"""A DeschedulerPolicy's status. Every list in it is capped."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


@lru_cache(256)
def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, use_attribute_docstrings=True)


class Condition(Part):
    type: str
    """Ready, Stalled, Degraded, Halted, Paused or Churning."""
    status: str
    """True or False."""
    reason: str
    """The cause, as an identifier."""
    message: str
    """The cause, in words."""
    last_transition_time: Time
    """When the status last changed."""
    observed_generation: int | None = None
    """The generation of the spec that it is about."""


class StrategyStatus(Part):
    profile: str
    """The profile."""
    name: str
    """The strategy."""
    evicted: int
    """Its evictions; in a dry run, the number planned."""
    summary: str
    """What it found, in one sentence."""


class SparedStatus(Part):
    reason: str
    """Why they were spared."""
    count: int
    """How many pods."""
    examples: list[str]
    """A few of them, as namespace/name."""
    message: str = ""
    """The particulars of the first example."""
    hint: str
    """The setting that would change this."""


class LastCycle(Part):
    start_time: Time
    """When it started."""
    trigger: str | None = None
    """What started it: Interval, NodeChanged, PodUnschedulable or MoveFinished."""
    duration_seconds: float
    """The time for the snapshot and planning, without waiting for evictions."""
    evicted: int
    """Evictions made so far; in a dry run, the number planned."""
    planned: int = 0
    """Evictions planned."""
    summary: str = ""
    """The cycle in one sentence."""
    strategies: list[StrategyStatus] = []
    """Each strategy's result."""
    spared: list[SparedStatus] = []
    """The pods that a strategy wanted and could not have, by reason."""
    notes: list[str] = []
    """Warnings about the cluster or the policy."""
    moves: list[str] = []
    """The first planned evictions, with their expected destinations."""


class NodeStatus(Part):
    name: str
    """The node."""
    node_class: str = Field(alias="class")
    """Overutilized, Underutilized, Appropriate, Unmeasured or Unjudged."""
    judged_by: str | None = None
    """Which figure the policy judges: requested or used."""
    requested: dict[str, float]
    """Its pods' requests, in percent of allocatable."""
    used: dict[str, float] | None = None
    """Its measured load in percent, as kubectl top shows it."""


class EvictionStatus(Part):
    id: str = ""
    """The same id as in the log."""
    pod: str
    """The pod, as namespace/name."""
    strategy: str
    """The strategy that wanted it."""
    source: str = Field(alias="from")
    """The node that it left."""
    to: str | None = None
    """Where its replacement landed; until then, where it is expected."""
    outcome: str
    """InProgress, Moved, Restarted, Removed, Returned, Pending or Failed."""
    message: str | None = None
    """What went wrong, and until when the workload is left alone."""
    time: Time
    """When it was evicted."""


class HeldNodeStatus(Part):
    name: str
    """The node."""
    pod: str
    """The pod that holds it."""
    reason: str
    """Why that pod cannot move."""
    message: str
    """The particulars."""


class WaitingPodStatus(Part):
    pod: str
    """The pod, as namespace/name."""
    state: str
    """MakingRoom, Running or OutOfReach."""
    node: str
    """The node on which room is made."""
    message: str
    """The particulars."""


class SavingsStatus(Part):
    currency: str
    """That of spec.costs."""
    freed_nodes: int
    """Nodes that consolidation emptied and that still exist."""
    freed_per_hour: float
    """What they will save once they are removed. One that its autoscaler would have drained anyway saves nothing."""
    removed_nodes: int
    """Freed nodes that were then removed, net of nodes added since."""
    removed_per_hour: float
    """What those cost, net of nodes added since."""
    estimated: bool
    """False only when spec.costs.nodes gives an exact price for every node that the policy sees."""


class FindingStatus(Part):
    kind: str
    """As advise names it, such as AllOnOneNode."""
    count: int
    """How many cases."""
    examples: list[str] = []
    """The worst few."""


class Totals(Part):
    evicted: int = 0
    """All evictions since the policy was created. Dry runs do not count."""
    outcomes: dict[str, int] = {}
    """What became of them."""


class Status(Part):
    """What the policy last did, and why."""

    observed_generation: int | None = None
    """The generation of the spec that this status is about."""
    mode: str | None = None
    """Active, DryRun, Suspended or Paused."""
    summary: str | None = None
    """The policy's state, or its last cycle, in one sentence."""
    conditions: list[Condition] = []
    """Ready; Stalled (a bad policy); Degraded (an input or a right is missing); Halted; Paused; Churning."""
    next_window: Time | None = None
    """When the next window opens, while all are closed."""
    last_cycle: LastCycle | None = None
    """The latest cycle."""
    findings: list[FindingStatus] = []
    """What was wrong with the cluster at the start of that cycle, the most important first. Needs objectives."""
    nodes: list[NodeStatus] = []
    """The most extreme nodes at the start of that cycle."""
    freed_nodes: list[str] = []
    """Nodes that consolidation emptied and that still exist."""
    savings: SavingsStatus | None = None
    """What consolidation has bought."""
    held_nodes: list[HeldNodeStatus] = []
    """Underutilized nodes that consolidation cannot free."""
    waiting_pods: list[WaitingPodStatus] = []
    """Unschedulable pods that room is being, was, or cannot be made for."""
    omitted: dict[str, int] = {}
    """For each list about the last cycle that was cut short, how many entries it leaves out."""
    recent_evictions: list[EvictionStatus] = []
    """The latest evictions, newest first."""
    totals: Totals = Totals()
    """Counts over the policy's life."""
