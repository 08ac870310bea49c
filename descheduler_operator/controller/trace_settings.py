"""Where spans are sent, and under which name."""

from dataclasses import dataclass

from descheduler_operator.cluster import names


@dataclass(frozen=True, kw_only=True)
class TraceSettings:
    """What is not set here comes from the standard variables."""

    endpoint: str | None = None
    authority: str | None = None  # a file
    service: str | None = None
    default_service: str = names.PRODUCT
    namespace: str | None = None
    sample_rate: float | None = None
    may_do_without: bool = False
