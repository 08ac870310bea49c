"""The policies that exist."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from descheduler_operator.cluster import names
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.wire import OwnerReference
from descheduler_operator.engine.state import Policy
from descheduler_operator.kube.api import Api, ApiError
from descheduler_operator.kube.changes import Changes
from descheduler_operator.policy.faults import read_resource

log = logging.getLogger(__name__)

PATH = f"/apis/{names.API_VERSION}/{names.PLURAL}"
_RESYNC_SECONDS, _RETRY_SECONDS = 15, 1
Resource = dict[str, Any]


class Policies:
    """A fixed set, such as one that was read from a file."""

    def __init__(self, *policies: Policy) -> None:
        self.by_name = {policy.name: policy for policy in policies}
        self.problem = ""  # why the set cannot be trusted

    async def refresh(self, name: str) -> None:
        pass

    def reference(self, name: str) -> OwnerReference | None:
        """The object that the policy's Events are about, if there is one."""
        return None


class PolicyResources(Policies):
    """Those in the cluster."""

    def __init__(self, api: Api, changes: Changes) -> None:
        super().__init__()
        self._api, self._changes = api, changes
        self.problem = f"{names.PLURAL} are not listed yet"
        self.stored_status: dict[str, dict[str, Any]] = {}

    def reference(self, name: str) -> OwnerReference | None:
        policy = self.by_name.get(name)
        return OwnerReference(names.KIND, name, policy.uid, names.API_VERSION) if policy else None

    def observe(self, resource: Resource) -> None:
        metadata = resource["metadata"]
        name, uid, generation = metadata["name"], metadata["uid"], metadata["generation"]
        if name in self.by_name and self.by_name[name].uid != uid:
            self.forget(name, self.by_name[name].uid)
        if metadata.get("deletionTimestamp"):
            self.forget(name, uid)
        elif name not in self.by_name or generation > self.by_name[name].generation:
            self.stored_status.setdefault(name, resource.get("status") or {})
            policy = self.by_name[name] = policy_from(resource)
            log.info("Policy loaded", extra={"policy": name, "generation": generation, "fault": policy.fault})
            self._changes.announce()

    def forget(self, name: str, uid: str) -> None:
        if name in self.by_name and self.by_name[name].uid == uid:
            del self.by_name[name], self.stored_status[name]
            log.info("Policy deleted", extra={"policy": name})
            self._changes.announce()

    async def refresh(self, name: str) -> None:
        """A watch can lag or miss a deletion, so a policy is read afresh before we act on it."""
        known = self.by_name.get(name)
        if resource := await self._api.find(f"{PATH}/{name}"):
            self.observe(resource)
            if name in self.by_name:
                self.stored_status[name] = resource.get("status") or {}  # another replica may have written it
        elif known:
            self.forget(name, known.uid)

    async def resync(self, after_each: Callable[[], None]) -> None:
        """Kopf never reports a policy that was deleted while its watch was down."""
        while True:
            problem = await self._list()
            if problem and problem != self.problem:
                log.warning("Cannot read policies", extra={"problem": problem})
            self.problem = problem
            after_each()
            self._changes.announce()
            await asyncio.sleep(_RETRY_SECONDS if problem else _RESYNC_SECONDS)

    async def _list(self) -> str:
        known = list(self.by_name.values())
        try:
            found = await self._api.find(PATH)
        except ApiError as error:
            return f"cannot list {names.PLURAL}: {error}"
        resources = {resource["metadata"]["uid"]: resource for resource in (found["items"] if found else ())}
        for policy in known:
            if policy.uid not in resources:
                self.forget(policy.name, policy.uid)
        for resource in resources.values():
            self.observe(resource)
        return "" if found else f"the CRD {names.PLURAL}.{names.GROUP} is not installed"


def policy_from(resource: Resource) -> Policy:
    metadata, totals = resource["metadata"], (resource.get("status") or {}).get("totals", {})
    try:
        spec, fault = read_resource(resource), ""
    except BadInput as error:
        spec, fault = None, "; ".join(error.args)
    except Exception as error:  # a bug of ours, which must not keep the other policies from being read
        log.exception("Cannot read a policy", extra={"policy": metadata["name"]})
        spec, fault = None, f"reading it met an internal error ({type(error).__name__}); see the operator's log"
    return Policy(
        name=metadata["name"],
        uid=metadata["uid"],
        generation=metadata["generation"],
        spec=spec,
        fault=fault,
        evicted=totals.get("evicted", 0),
        outcomes=totals.get("outcomes", {}),
    )
