"""Where the `descheduler` command keeps its history between runs: in the ConfigMap, else on its Lease, else nowhere."""

import base64
import logging
import uuid
from typing import Any

from descheduler_operator.cluster import names
from descheduler_operator.controller import ledger, rights
from descheduler_operator.controller.ledger import Ledger, LedgerLost, StoredLedger
from descheduler_operator.kube.api import MERGE_PATCH, Api, ApiError
from descheduler_operator.kube.lease import Timing
from descheduler_operator.ledger import encoding
from descheduler_operator.ledger.history import History

log = logging.getLogger(__name__)

_ANNOTATION = f"{names.GROUP}/ledger"
_TRIES = 3
_FORGETS = (
    "the ledger is kept in memory, so back-offs end with this process. Without the right to read ReplicaSets too, "
    "a workload whose replacements are refused can lose pods at every run"
)


async def best(api: Api, lease: Timing) -> Ledger:
    namespace = lease.namespace or api.namespace
    lacks_for_the_lease = await rights.missing_for_the_lease(api, namespace, lease.name)
    second_best = Ledger() if lacks_for_the_lease else LeaseLedger(api, namespace, lease.name)
    if not (lacks := await rights.missing_for_the_config_map(api)):
        return UnlessTheOperators(api, second_best)
    if lacks_for_the_lease:
        rights.warn(f"{lacks} in {api.namespace}, or else {lacks_for_the_lease} in {namespace}", _FORGETS)
    return second_best


class UnlessTheOperators(StoredLedger):
    """The core forgets every policy that it is not given, so it must never get the operator's history."""

    def __init__(self, api: Api, otherwise: Ledger) -> None:
        super().__init__(api)
        self._otherwise, self._has_given_way = otherwise, False

    async def open(self) -> History:
        if not self._has_given_way:
            version, history = await self._find()
            if not any(account.uid for account in history.accounts.values()):  # a policy from a file has no UID
                return await self._take_over(version, history)
            self._has_given_way, self.most_bytes = True, self._otherwise.most_bytes
            kept = "on the Lease" if isinstance(self._otherwise, LeaseLedger) else "in memory"
            log.warning("The ledger here is the operator's, and is left alone", extra={"ours": f"is kept {kept}"})
        return await self._otherwise.open()

    async def save(self, history: History) -> None:
        await (self._otherwise.save(history) if self._has_given_way else super().save(history))


class LeaseLedger(Ledger):
    """An annotation of the Lease, which is the one object that upstream's rights may let us both read and write.

    It holds the format, a mark that is new at each opening, and the history.
    """

    most_bytes = 180_000  # an object's annotations hold 256 KiB, and base64 adds a third

    def __init__(self, api: Api, namespace: str, name: str) -> None:
        self._api, self._name = api, name
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._mark, self._saved = "", b""

    async def open(self) -> History:
        lease, history = await self._find(), History()
        if written := _annotation(lease):
            version, _, rest = written.partition(" ")
            place = f"the annotation {_ANNOTATION} of the Lease {self._name}"
            history = ledger.read(version, rest.partition(" ")[2], place)
        self._mark = uuid.uuid4().hex
        try:
            await self._write(lease, encoding.encode(history))  # turns away an earlier run's next write
        except ApiError as error:
            if error.status == 409:
                raise LedgerLost from error
            raise
        return history

    async def save(self, history: History) -> None:
        encoded = encoding.encode(history)
        if encoded == self._saved:
            return
        # The election writes the Lease too, so a conflict alone does not show that the ledger has changed.
        for tries_left in reversed(range(_TRIES)):
            lease = await self._find()
            if (written := _annotation(lease)) and self._mark not in written.split(" ", 2)[:2]:
                raise LedgerLost
            try:
                await self._write(lease, encoded)
            except ApiError as error:
                if error.status != 409 or not tries_left:
                    raise
            else:
                return

    async def _find(self) -> Any:
        return await self._api.find(f"{self._collection}/{self._name}")

    async def _write(self, lease: Any, encoded: bytes) -> None:
        annotations = {_ANNOTATION: f"{encoding.VERSION} {self._mark} {base64.b64encode(encoded).decode()}"}
        if lease:
            patch = {"metadata": {"resourceVersion": lease["metadata"]["resourceVersion"], "annotations": annotations}}
            await self._api.call("PATCH", f"{self._collection}/{self._name}", patch, content_type=MERGE_PATCH)
        else:
            await self._api.call(
                "POST", self._collection, {"metadata": {"name": self._name, "annotations": annotations}}
            )
        self._saved = encoded


def _annotation(lease: Any) -> str:
    return str(lease["metadata"].get("annotations", {}).get(_ANNOTATION, "")) if lease else ""
