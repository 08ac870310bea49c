"""Limits on evictions over a sliding period."""

from functools import cached_property
from typing import Literal

from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.policy.base import Duration, Model, Rule, Share, share_of


class EvictionBudget(Model):
    per: Literal["Workload", "Namespace", "Policy"]
    """Whether each workload, each namespace or the whole policy has this budget."""
    max: Share
    """The most evictions: a count, or a percentage of the replicas, rounded down but at least 1 unless it is 0%.
    A workload with a HorizontalPodAutoscaler counts at its minReplicas."""
    every: Duration
    """The length of the sliding period, such as 24h."""

    rules = (
        Rule(
            "every",
            "must be from 1s to 8784h, which is a year",
            "duration(self.every) >= duration('1s') && duration(self.every) <= duration('8784h')",
            lambda self: 1 <= seconds(self.every) <= 8784 * 3600,
        ),
    )

    @cached_property
    def period(self) -> float:
        return seconds(self.every)

    def allowed(self, replicas: int) -> int:
        return 0 if self.max in (0, "0%") else max(1, share_of(self.max, replicas))
