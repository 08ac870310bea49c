"""The operator's tasks. One that fails is started again, since ending the process would stop all the others too."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

log = logging.getLogger(__name__)

_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.5, 60
Work = Callable[[], Awaitable[None]]


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[None]] = set()

    def start(self, name: str, work: Work) -> asyncio.Task[None]:
        """It runs until it returns or is cancelled."""
        task = asyncio.create_task(_persist(name, work), name=name)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def cancel(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)


async def _persist(name: str, work: Work) -> None:
    wait = _FIRST_WAIT_SECONDS
    while True:
        started = time.monotonic()
        try:
            return await work()
        except Exception:
            log.exception("A task failed, and starts again", extra={"task": name})
        if time.monotonic() - started > _LONGEST_WAIT_SECONDS:
            wait = _FIRST_WAIT_SECONDS
        await asyncio.sleep(wait)
        wait = min(2 * wait, _LONGEST_WAIT_SECONDS)
