"""The policies that exist, each with what it last did."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from descheduler_operator.cluster import names
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.wire import OwnerReference
from descheduler_operator.controller.report import CycleReport
from descheduler_operator.kube.api import Api, ApiError
from descheduler_operator.policy.faults import read_resource
from descheduler_operator.policy.spec import Spec
from descheduler_operator.policy.windows import next_opening

log = logging.getLogger(__name__)

PATH = f"/apis/{names.API_VERSION}/{names.PLURAL}"
_RESYNC_SECONDS, _RETRY_SECONDS = 15, 1


async def until_set(event: asyncio.Event, seconds: float) -> None:
    """Wait for the event, for so long at most, and clear it."""
    with suppress(TimeoutError):
        async with asyncio.timeout(max(0, seconds)):
            await event.wait()
    event.clear()


@dataclass(eq=False)
class Policy:
    name: str
    uid: str
    stored_status: dict[str, Any]
    generation: int = 0
    spec: Spec | None = None  # None while it is invalid
    fault: str = ""  # what is wrong with it
    deleted: bool = False
    observed_generation: int = 0  # the last that its timer has acted on
    blocked: str = ""  # why its last cycle could not run
    trouble: str = ""  # what the API server last refused it
    next_window: float | None = None
    report: CycleReport | None = None
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    status_due: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def reference(self) -> OwnerReference:
        return OwnerReference(names.KIND, self.name, self.uid, names.API_VERSION)

    @property
    def is_live(self) -> bool:
        return bool(self.spec and not (self.deleted or self.fault or self.spec.dry_run or self.spec.suspend))

    def closed_until(self) -> float | None:
        """Outside its windows, when the next opens."""
        now = time.time()
        opening = next_opening(self.spec.windows, now) if self.spec else now
        return opening if opening > now else None


class Policies:
    def __init__(self, api: Api) -> None:
        self._api = api
        self.by_name: dict[str, Policy] = {}
        self.changed = asyncio.Event()
        self.problem = f"{names.PLURAL} are not listed yet"

    def observe(self, resource: dict[str, Any]) -> None:
        metadata = resource["metadata"]
        name, uid = metadata["name"], metadata["uid"]
        if name in self.by_name and (self.by_name[name].uid != uid or metadata.get("deletionTimestamp")):
            self.forget(name, self.by_name[name].uid)
        if metadata.get("deletionTimestamp"):
            return
        policy = self.by_name.setdefault(name, Policy(name, uid, resource.get("status") or {}))
        if metadata["generation"] > policy.generation:
            policy.generation = metadata["generation"]
            try:
                policy.spec, policy.fault = read_resource(resource), ""
            except BadInput as error:
                policy.spec, policy.fault = None, "; ".join(error.args)
            log.info("Policy loaded", extra={"policy": name, "generation": policy.generation, "fault": policy.fault})
            policy.wake.set()
            self.changed.set()

    def forget(self, name: str, uid: str) -> None:
        if name in self.by_name and self.by_name[name].uid == uid:
            self.by_name.pop(name).deleted = True
            log.info("Policy deleted", extra={"policy": name})
            self.changed.set()

    async def refresh(self, policy: Policy) -> None:
        """A watch can lag or miss a deletion, so a policy is read afresh before we act on it."""
        resource = await self._api.find(f"{PATH}/{policy.name}")
        if resource is None:
            self.forget(policy.name, policy.uid)
        else:
            self.observe(resource)
            policy.stored_status = resource.get("status") or {}

    async def resync(self) -> None:
        """Kopf never reports a policy that was deleted while its watch was down."""
        while True:
            known = list(self.by_name.values())
            try:
                found = await self._api.find(PATH)
                problem = "" if found else f"the CRD {names.PLURAL}.{names.GROUP} is not installed"
                resources = found["items"] if found else []
                for policy in known:
                    if all(resource["metadata"]["uid"] != policy.uid for resource in resources):
                        self.forget(policy.name, policy.uid)
                for resource in resources:
                    self.observe(resource)
            except ApiError as error:
                problem = f"cannot list {names.PLURAL}: {error}"
            if problem and problem != self.problem:
                log.warning("Cannot read policies", extra={"problem": problem})
            self.problem = problem
            await asyncio.sleep(_RETRY_SECONDS if problem else _RESYNC_SECONDS)
