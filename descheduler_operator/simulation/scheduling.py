"""The virtual scheduler. It places pods by our model of kube-scheduler."""

import random
from collections.abc import Callable
from typing import NamedTuple

from descheduler_operator.cluster import names
from descheduler_operator.cluster.overlay import Overlay
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.stores import Stores
from descheduler_operator.scheduler.cluster_state import Moment
from descheduler_operator.scheduler.forecast import Placement


class Expected(NamedTuple):
    """What a forecast said of a replacement."""

    likeliest: str
    no_gain_on: frozenset[str]


UNFORESEEN = Expected("", frozenset())


class Scheduler:
    """Indexing a large cluster takes far longer than placing a pod, so one index serves for as long as it can.

    A replacement is booked in the slot of the pod that it replaces. Without such a slot, it indexes again.
    """

    def __init__(self, stores: Stores, version: int, packs: Callable[[str], bool]) -> None:
        self._stores, self._version, self._packs = stores, version, packs
        self._overlay: Overlay | None = None
        self._luck = random.Random(0)  # the same input gives the same result

    def look_at(self, snapshot: Snapshot) -> None:
        """Someone has indexed the cluster as it is now."""
        self._overlay = Overlay(snapshot)

    def began_to_stop(self, pod: Pod) -> None:
        if self._overlay and pod.uid in self._overlay.snapshot.pods.slot and self._overlay.is_staying(pod):
            self._overlay.evict(pod)
        else:
            self._overlay = None

    def has_stopped(self, pod: Pod) -> None:
        if self._overlay and pod.uid in self._overlay.snapshot.pods.slot:
            self._overlay.remove(pod)

    def has_room_for(self, pod: Pod) -> bool:
        return bool(self._placement(pod, None).feasible.any())

    def place(self, pod: Pod, replaces: Pod | None, forecast: Expected) -> str | None:
        """The node that it gets, or None. The likeliest wins if it can, but a move misses as often as it would."""
        placement = self._placement(pod, replaces)
        if not placement.feasible.any():
            return None
        moment, nodes = placement.moment, placement.moment.nodes
        positions, winners = placement.winners(nodes.named(self._stores.nodes.steered))
        of_one_scan = winners[positions == self._luck.randint(0, positions[-1])] if positions[-1] else winners
        misses = forecast.no_gain_on.issuperset(nodes.names[node] for node in of_one_scan)
        likeliest = nodes.index.get(forecast.likeliest, -1)
        node = (
            likeliest if likeliest in (of_one_scan if misses else winners) else self._luck.choice(of_one_scan.tolist())
        )
        moment.overlay.land(moment.pod, node, pod.template)
        return nodes.names[node]

    def _placement(self, pod: Pod, replaces: Pod | None) -> Placement:
        overlay = self._overlay
        stand_in = self._stand_in(overlay, pod, replaces) if overlay else None
        if overlay is None or stand_in is None:
            overlay = self._overlay = Overlay(Snapshot(self._stores.records, version=self._version))
            stand_in = pod
        beside = stand_in is not pod and overlay.is_staying(stand_in)  # a surge, or a migration
        detaches = beside and names.TEMPLATE_HASH in pod.template.labels
        moment = Moment(overlay, stand_in, pod.template, True, True, overlaps=beside, detaches=detaches)
        return Placement(moment, packing=self._packs(pod.template.scheduler_name))

    def _stand_in(self, overlay: Overlay, pod: Pod, replaces: Pod | None) -> Pod | None:
        slots = overlay.snapshot.pods.slot
        if pod.uid in slots:
            return pod
        return replaces if replaces and replaces.uid in slots and replaces.node else None
