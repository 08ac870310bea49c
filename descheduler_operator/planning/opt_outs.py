"""What a team's annotations ask for a pod: those on the pod, on its top-level owner and on its namespace."""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from descheduler_operator.cluster import names, wire
from descheduler_operator.cluster.autoscaler_opt_outs import autoscaler_opt_outs
from descheduler_operator.cluster.kinds import Records
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.templates import Template
from descheduler_operator.cluster.workloads import is_built_in, top_owner
from descheduler_operator.planning.reasons import Reason, Refusal
from descheduler_operator.policy.annotations import Unreadable, do_not_evict, protect_during
from descheduler_operator.policy.status import timestamp

NAMESPACE = "its namespace"


class Written(NamedTuple):
    key: str
    value: str
    on: str  # such as "its Deployment"


def _opted_out(by: str, until: float) -> Refusal:
    if until == math.inf:
        return Refusal(Reason.OPTED_OUT, by)
    return Refusal(Reason.OPTED_OUT, f"{by}, until {timestamp(until)}", until)


class Annotations:
    """As of one moment. Replicas share their answers, and equal values are judged once."""

    def __init__(self, records: Records, now: float) -> None:
        self._records, self._now = records, now
        self._known: dict[tuple[Template, wire.OwnerReference | None], tuple[Written, ...]] = {}
        self._protection = cache(self._protection_by)

    def of(self, pod: Pod) -> tuple[Written, ...]:
        """The nearest first."""
        family = pod.template, pod.owner
        if (known := self._known.get(family)) is None:
            known = self._known[family] = tuple(
                Written(key, annotations[key], on)
                for on, annotations in self._places(pod)
                if annotations
                for key in names.TEAM_ANNOTATIONS
                if key in annotations
            )
        return known

    def _places(self, pod: Pod) -> Iterator[tuple[str, Mapping[str, str]]]:
        yield "the pod", pod.template.annotations
        owner = top_owner(self._records, pod)
        if is_built_in(owner) or (owner.kind, owner.api_version) == ("CronJob", "batch/v1"):
            yield f"its {owner.kind}", self._annotations_of(owner.kind, f"{pod.namespace}/{owner.name}")
        yield NAMESPACE, self._annotations_of("Namespace", pod.namespace)

    def _annotations_of(self, kind: str, key: str) -> Mapping[str, str]:
        found = self._records.get(kind, {}).get(key)
        return found.metadata.annotations if isinstance(found, wire.Object) else {}

    def protection(self, pod: Pod) -> Refusal | None:
        """Of those that hold the pod now, the one that lasts longest."""
        written, for_autoscalers = self.of(pod), autoscaler_opt_outs(pod, self._now)
        if not written and not for_autoscalers:
            return None
        holding = [refusal for refusal in map(self._protection, written) if refusal is not None]
        holding += (_opted_out(opt_out.key, opt_out.until) for opt_out in for_autoscalers)
        return max(holding, key=lambda refusal: refusal.until or math.inf, default=None)

    def _protection_by(self, written: Written) -> Refusal | None:
        key, value, on = written
        if key == names.DO_NOT_EVICT:
            until = do_not_evict(value)
            if isinstance(until, Unreadable):
                return Refusal(Reason.OPTED_OUT, f"on {on}, {until.message}")
            if until > self._now:
                return _opted_out(f"{key} on {on}", until)
        elif key == names.PROTECT_DURING:
            hours = protect_during(value)
            if isinstance(hours, Unreadable):
                return Refusal(Reason.BAD_ANNOTATION, f"on {on}, {hours.message}")
            if ends := [end for entry in hours if (end := entry.end(self._now))]:
                return Refusal(Reason.PROTECTED_HOURS, f"on {on}, until {timestamp(max(ends))}", max(ends))
        return None
