"""Kopf's handlers: log in, start the caches, and report each change to a policy.

Kopf runs on a thread and loop of its own. When it stops, as it does on an API error that outlasts its retries,
it cancels every task on its loop. This way that ends no eviction half way, and it is simply started again.
"""

import asyncio
import logging
import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import kopf

from descheduler_operator.cluster import names
from descheduler_operator.controller.policies import Policies
from descheduler_operator.kube.api import Api

log = logging.getLogger(__name__)

_LOGIN_LASTS = timedelta(minutes=10)
_RESTART_SECONDS = 2


def _registry(api: Api, policies: Policies, start_caches: Callable[[], None]) -> kopf.OperatorRegistry:
    registry, loop, logged_in = kopf.OperatorRegistry(), asyncio.get_running_loop(), threading.Event()

    @kopf.on.startup(registry=registry)
    async def configure(settings: kopf.OperatorSettings, **_: Any) -> None:
        settings.scanning.disabled = True
        settings.posting.enabled = False
        settings.persistence.finalizer = f"{names.GROUP}/unused"  # or Kopf strips other operators' default one
        settings.process.ultimate_exiting_timeout = None
        settings.watching.server_timeout, settings.watching.client_timeout = 60, 70
        settings.networking.error_backoffs = [1, 1, 2]
        loop.call_soon_threadsafe(start_caches)

    @kopf.on.login(registry=registry, backoff=_RESTART_SECONDS)
    async def log_in(**_: Any) -> kopf.ConnectionInfo:
        again = logged_in.is_set()
        logged_in.set()
        await asyncio.sleep(again)  # a token that keeps being refused must not make a tight loop
        header = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(api.authorization(renew=again), loop))
        scheme, token = (header or " ").split(" ", 1)
        return kopf.ConnectionInfo(
            server=str(api.configuration.host),
            ca_path=api.configuration.ssl_ca_cert,
            insecure=not api.configuration.verify_ssl,
            scheme=scheme or None,
            token=token or None,
            certificate_path=api.configuration.cert_file,
            private_key_path=api.configuration.key_file,
            proxy_url=api.configuration.proxy,
            expiration=datetime.now(UTC) + _LOGIN_LASTS,
        )

    # Only `on.event` needs no finalizer, so deleting a policy never waits for us.
    @kopf.on.event(names.GROUP, names.VERSION, names.PLURAL, registry=registry)
    async def policy_changed(event: kopf.RawEvent, **_: Any) -> None:
        resource: dict[str, Any] = dict(event["object"])
        if event["type"] == "DELETED":
            loop.call_soon_threadsafe(policies.forget, resource["metadata"]["name"], resource["metadata"]["uid"])
        else:
            loop.call_soon_threadsafe(policies.observe, resource)

    return registry


async def run_kopf(api: Api, policies: Policies, start_caches: Callable[[], None]) -> None:
    registry, stop = _registry(api, policies, start_caches), threading.Event()

    identity: Any = names.PRODUCT  # without one, Kopf looks up a user name, which the image's UID lacks

    def operate() -> None:
        try:
            kopf.run(registry=registry, standalone=True, clusterwide=True, identity=identity, stop_flag=stop)
        except Exception as error:
            log.warning("The policy watch stopped, and starts again", extra={"error": type(error).__name__})

    try:
        while True:
            # Without the CRD, Kopf would warn once and then idle for ever.
            if not policies.problem:
                await asyncio.to_thread(operate)
            await asyncio.sleep(_RESTART_SECONDS if not policies.problem else 0.05)
    finally:
        stop.set()
