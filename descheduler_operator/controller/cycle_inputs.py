"""A task for each policy, which sleeps until the core says that a cycle is due, and fetches what that cycle needs.

Prometheus or metrics-server can take many seconds to answer. In a task of its own, that holds up no other policy.
"""

import logging
import math
from collections.abc import Callable

from descheduler_operator.controller import rights
from descheduler_operator.controller.driver import Driver, report_bug
from descheduler_operator.engine import results, timers
from descheduler_operator.engine.state import Inputs, Run, State
from descheduler_operator.kube.api import ApiError
from descheduler_operator.kube.ranks import may_rank
from descheduler_operator.kube.usage import UsageSources
from descheduler_operator.planning.context import Options
from descheduler_operator.policy.spec import Spec

log = logging.getLogger(__name__)


async def read_inputs_when_due(driver: Driver, usage: UsageSources, name: str) -> None:
    while True:
        state, now = driver.state, driver.now()
        if state and (run := timers.wants_inputs(state, name, now)):
            await driver.hand_in(await _read(driver, usage, name, run))
        else:
            run = state.runs.get(name) if state else None
            await driver.decided.next(timers.inputs_expire(run) - now if run else math.inf)


async def _read(driver: Driver, usage: UsageSources, name: str, run: Run) -> Callable[[State], State]:
    fail = results.interrupted
    try:
        await driver.policies.refresh(name)
        options = await _options(driver, name, run.spec)
        inputs = Inputs(options, await usage.read(run.spec, dict(driver.caches.stores.nodes.readable)), driver.now())
        return lambda state: results.was_read(state, name, run, inputs)
    except ApiError as error:
        log.warning("Cycle interrupted", extra={"policy": name, "error": str(error)})
        why = str(error)
    except Exception as error:
        fail, why = results.broke, report_bug(name, error)
    return lambda state: fail(state, name, why, driver.now()) if results.is_running(state, name, run) else state


async def _options(driver: Driver, name: str, spec: Spec) -> Options:
    steers, surges = spec.steering.mode != "Disabled", spec.surges
    return Options(
        policy=name,
        forbidden=frozenset(driver.caches.forbidden),
        can_steer=not steers or await driver.api.may(verb="patch", resource="nodes"),
        can_rank=not spec.steering.scale_down or await may_rank(driver.api),
        can_surge=not surges or await rights.may_hand_over(driver.api),
    )
