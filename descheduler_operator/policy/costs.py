"""What a node costs."""

from descheduler_operator.policy.base import Model


class Costs(Model):
    currency: str = "USD"
    """Only for showing amounts."""
