"""How one task tells the others that something they may be waiting for has happened."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress


class Changes:
    def __init__(self) -> None:
        self._event = asyncio.Event()
        self.count = 0

    def announce(self) -> None:
        self.count += 1
        self._event.set()
        self._event.clear()

    async def next(self, seconds: float = math.inf) -> None:
        """Wait for the next announcement, for so long at most."""
        with suppress(TimeoutError):
            async with asyncio.timeout(None if seconds == math.inf else seconds):
                await self._event.wait()

    async def since(self, count: int) -> None:
        """For a task that was busy, and may have missed one."""
        await self.until(lambda: self.count != count)

    async def until(self, holds: Callable[[], object], seconds: float | None = None) -> bool:
        """False when the time ran out first."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not holds():
                    await self._event.wait()
        return bool(holds())
