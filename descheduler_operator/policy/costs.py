"""What a node costs."""

from typing import Annotated

from pydantic import Field

from descheduler_operator.policy.base import Model, Name, Path, SelectorText

Amount = Annotated[float, Field(ge=0, le=1e12, allow_inf_nan=False)]


class NodePrice(Model):
    node_selector: SelectorText
    """The nodes, such as node.kubernetes.io/instance-type=m6i.xlarge."""
    per_hour: Amount
    """What each of them costs. spotFactor does not apply to it."""


class Costs(Model):
    currency: str = Field("USD", min_length=1, max_length=16)
    """Only for showing amounts."""
    per_hour: dict[Name, Amount] = Field({"cpu": 0.032, "memory": 0.004, "nvidia.com/gpu": 0.95}, max_length=32)
    """The price of a core, a GiB or a device, by resource. Yours replace the whole default, which is a rough list."""
    spot_factor: float = Field(0.35, ge=0, le=1, allow_inf_nan=False)
    """The share of that price which a spot or preemptible node costs."""
    nodes: list[NodePrice] = Field([], max_length=512)
    """Exact prices. The first that selects a node holds."""

    def faults(self) -> list[tuple[Path, str]]:
        return [
            (("perHour", name), "is no resource: use cpu, memory, ephemeral-storage or a name such as nvidia.com/gpu")
            for name in self.per_hour
            if name not in ("cpu", "memory", "ephemeral-storage", "pods")
            and "/" not in name
            and not name.startswith("hugepages-")
        ]
