"""Runs the live driver inside a command: with policies that are given, until the command has what it wants."""

import asyncio
import signal
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from enum import StrEnum

from descheduler_operator.controller import rights
from descheduler_operator.controller.driver import Driver, Listener
from descheduler_operator.controller.emergency_stop import EmergencyStop
from descheduler_operator.controller.ledger import Ledger
from descheduler_operator.controller.operator import Operator
from descheduler_operator.controller.policies import Policies
from descheduler_operator.engine import decide, triggers
from descheduler_operator.engine.state import Policy
from descheduler_operator.kube.api import Api
from descheduler_operator.kube.changes import Changes
from descheduler_operator.kube.lease import Leadership
from descheduler_operator.policy.spec import Spec

_NEVER = "999999h"


class Ending(StrEnum):
    DONE = "Done"
    SIGNAL = "Signal"
    TIME_LIMIT = "TimeLimit"


def single_run(name: str, spec: Spec, now: float) -> Policy:
    """One endless interval, in which paced work goes on as each move ends."""
    spec = spec.model_copy(update={"interval": _NEVER, "triggers": [triggers.MOVE_FINISHED]})
    # The ledger would have a restart go on with the last run's limits. A new generation gets fresh ones.
    return Policy(name=name, spec=spec, generation=int(now * 1000))


@asynccontextmanager
async def driving(api: Api, policies: Sequence[Policy], listeners: Sequence[Listener]) -> AsyncIterator[Driver]:
    """With the user's own rights, and no Lease, stored ledger or pause."""
    await rights.require_the_essentials(api)
    operator = Operator(
        api,
        Changes(),
        policies=Policies(*policies),
        ledger=Ledger(),
        emergency_stop=EmergencyStop(),
        leadership=Leadership(),
        may_be_forbidden=rights.DISPENSABLE_KINDS,
    )
    operator.driver.listeners += listeners
    async with running(operator):
        yield operator.driver


@asynccontextmanager
async def running(operator: Operator) -> AsyncIterator[None]:
    """A signal only stops the driver, and so does a second one: leaving the block must get to finish its work."""
    loop = asyncio.get_running_loop()
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    signals = [signal.SIGTERM, signal.SIGINT, *([] if under_nohup else [signal.SIGHUP])]
    for number in signals:
        loop.add_signal_handler(number, operator.driver.stop)
    operator.start()
    try:
        yield
    finally:
        await operator.stop()
        for number in signals:
            loop.remove_signal_handler(number)


async def wait_until(driver: Driver, holds: Callable[[], object], seconds: float | None = None) -> Ending:
    """`holds` is asked whenever the state or the caches change."""
    waits = [
        asyncio.create_task(changes.until(lambda: driver.stopping or holds()))
        for changes in (driver.decided, driver.changes)
    ]
    try:
        ended, _ = await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()
    for wait in ended:
        wait.result()
    return Ending.SIGNAL if driver.stopping else Ending.DONE if ended else Ending.TIME_LIMIT


def is_at_rest(driver: Driver) -> bool:
    """Every policy has done its work, and every move has ended."""
    state = driver.state
    return state is not None and decide.is_at_rest(state) and not any(timer.blocked for timer in state.timers.values())
