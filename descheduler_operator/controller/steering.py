"""Keeps our taint on exactly the nodes that open moves and unfinished goals need it on."""

import asyncio
import logging
import time

from descheduler_operator.controller.ledger import Ledger
from descheduler_operator.controller.services import Services
from descheduler_operator.kube.taints import set_steering
from descheduler_operator.planning.context import taint_time

log = logging.getLogger(__name__)

_RENEW_SECONDS, _CACHE_SECONDS = 30, 5
# The scheduler learns of a taint through a watch of its own, at about the time that we do.
_SCHEDULER_LAG_SECONDS = 0.25


class Steering:
    def __init__(self, services: Services, ledger: Ledger) -> None:
        self._services, self._ledger, self._lock = services, ledger, asyncio.Lock()

    def _wanted(self, now: float) -> dict[str, float]:
        history, policies = self._ledger.history, self._services.policies.by_name
        live = {name for name, policy in policies.items() if policy.is_live and not self._services.pause.active}
        for name, account in history.accounts.items():
            spec = policies[name].spec if name in live else None
            if spec is None:
                account.goals = []
            elif spec.steering.mode == "Disabled":
                for goal in account.goals:
                    goal.steered = []
        wanted = history.held_nodes(now)
        for attempt in history.attempts:
            for node in attempt.steered if attempt.awaits_node and attempt.policy in live else ():
                wanted[node] = max(wanted.get(node, 0), attempt.started + attempt.terms.place_within)
        return wanted

    async def sync(self, *, lift_all: bool = False) -> None:
        async with self._lock:
            now, nodes, ours = time.time(), self._services.caches.nodes, self._ledger.history.taints
            wanted = {} if lift_all else {name: end for name, end in self._wanted(now).items() if name in nodes}
            carried = {
                name: taint_time(node.steered_until) for name, node in nodes.items() if node.steered_until is not None
            }
            place = {
                name: end for name, end in wanted.items() if carried.get(name, 0) < min(int(end), now + _RENEW_SECONDS)
            }
            strays = [name for name, end in carried.items() if end <= now or self._services.pause.active]
            lift = {*ours, *strays} - wanted.keys()
            if place:
                ours.update(place)
                await self._ledger.save()  # first, so that whoever comes after us knows to lift them
            changes: dict[str, float | None] = {**place, **dict.fromkeys(lift)}
            for name, end in changes.items():
                await set_steering(self._services.api, name, end)
            if changes:
                log.info("Steering changed", extra={"tainted": sorted(place)[:20], "lifted": sorted(lift)[:20]})
                await self._until_seen(changes)
            for name in lift:
                ours.pop(name, None)

    async def _until_seen(self, changes: dict[str, float | None]) -> None:
        deadline = time.monotonic() + _CACHE_SECONDS
        while time.monotonic() < deadline:
            nodes = self._services.caches.nodes
            if all(
                name not in nodes or (nodes[name].steered_until is None) == (end is None)
                for name, end in changes.items()
            ):
                break
            await asyncio.sleep(0.02)
        await asyncio.sleep(_SCHEDULER_LAG_SECONDS)
