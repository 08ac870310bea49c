"""What a simulation has to take for granted."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    ready_seconds: float = 30
    stop_seconds: float = 10
    unready_pods_recover: bool = True

    @property
    def sentences(self) -> list[str]:
        whether = "even if" if self.unready_pods_recover else "unless"
        return [
            f"A new pod is Ready {self.ready_seconds:g} s after it is placed, {whether} the old one was not.",
            f"An evicted pod stops in {self.stop_seconds:g} s, or at the end of its grace period if that is sooner.",
            "The scheduler picks the likeliest node, unless by chance it samples no good one. It preempts no pod.",
            "A pod takes its measured load with it.",
            "Nothing else changes: no workload is scaled or rolled out, and no node is added or removed.",
        ]
