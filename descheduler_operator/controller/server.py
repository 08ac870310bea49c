"""/metrics, /healthz and /readyz. They share the operator's loop, so an answer shows that the loop is alive."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from descheduler_operator.controller.services import Services


@asynccontextmanager
async def serving(services: Services, host: str, port: int) -> AsyncIterator[None]:
    async def metrics(_: web.Request) -> web.Response:
        # OpenMetrics forbids upstream's pair of names, descheduler_pods_evicted with and without _total.
        return web.Response(
            body=generate_latest(services.metrics.registry), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        )

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(_: web.Request) -> web.Response:
        problem = services.policies.problem or services.caches.problem
        return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")

    app = web.Application()
    app.add_routes([web.get("/metrics", metrics), web.get("/healthz", health), web.get("/readyz", readiness)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, host or None, port).start()
        yield
    finally:
        await runner.cleanup()
