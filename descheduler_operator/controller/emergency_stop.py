"""The operator's side of the pause: it keeps reading it, and says when it has taken hold."""

import logging

from descheduler_operator.kube import pause
from descheduler_operator.kube.api import Api, ApiError
from descheduler_operator.kube.changes import Changes
from descheduler_operator.kube.pause import Pause

log = logging.getLogger(__name__)

# The operator may get this one ConfigMap, but not watch it. It also reads it before each wave of evictions.
_READ_EVERY_SECONDS = 1


class EmergencyStop:
    """One that nobody can pull, for a process that may not read the pause."""

    def __init__(self) -> None:
        self.last_read: Pause | None = None

    @property
    def holding(self) -> Pause | None:
        return None

    async def refresh(self) -> None:
        pass

    async def run(self) -> None:
        pass

    def has_taken_hold(self, stop: Pause) -> None:
        """Evictions have stopped, and our taints are off."""


class StoredEmergencyStop(EmergencyStop):
    def __init__(self, api: Api, changes: Changes) -> None:
        super().__init__()
        self._api, self._changes, self._to_tell = api, changes, Changes()
        self._in_force: Pause | None = None
        self._acknowledged: Pause | None = None

    @property
    def holding(self) -> Pause | None:
        return self.last_read if self.last_read and self.last_read.holds(self._api.clock.now()) else None

    async def refresh(self) -> None:
        if (found := await pause.read(self._api)) != self.last_read:
            self.last_read = found
            self._changes.announce()

    async def run(self) -> None:
        last_error = ""
        while True:
            try:
                await self.refresh()
                await self._acknowledge()
                last_error = ""
            except ApiError as error:
                if str(error) != last_error:
                    log.warning("Cannot read or acknowledge the pause", extra={"error": str(error)})
                last_error = str(error)
            await self._to_tell.next(_READ_EVERY_SECONDS)

    def has_taken_hold(self, stop: Pause) -> None:
        if stop != self._in_force:
            self._in_force = stop
            self._to_tell.announce()

    async def _acknowledge(self) -> None:
        if (stop := self.holding) and stop == self._in_force and stop != self._acknowledged:
            await pause.acknowledge(self._api, stop)
            self._acknowledged = stop
            log.warning("Paused", extra={"pause": str(stop)})
