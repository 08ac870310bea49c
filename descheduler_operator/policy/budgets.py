"""Limits on evictions over a sliding period."""

from typing import Literal

from descheduler_operator.policy.base import Duration, Model, Share


class EvictionBudget(Model):
    per: Literal["Workload", "Namespace", "Policy"]
    """Whether each workload, each namespace or the whole policy has this budget."""
    max: Share
    """The most evictions: a count, or a percentage of the replicas."""
    every: Duration
    """The length of the sliding period, such as 24h."""
