"""/metrics, /healthz and /readyz. They share the operator's loop, so an answer shows that the loop is alive."""

import ssl
from collections.abc import Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest


async def start_server(
    registry: CollectorRegistry | None,
    problem: Callable[[], str],
    host: str,
    port: int,
    tls: ssl.SSLContext | None = None,
) -> web.AppRunner:
    """It serves until the runner's `cleanup`. `problem` says why we are not ready, or nothing."""

    async def metrics(_: web.Request) -> web.Response:
        if registry is None:
            raise web.HTTPNotFound
        # OpenMetrics forbids upstream's pair of names, descheduler_pods_evicted with and without _total.
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readiness(_: web.Request) -> web.Response:
        why_not = problem()
        return web.Response(status=503 if why_not else 200, text=f"{why_not or 'ok'}\n")

    app = web.Application()
    app.add_routes([web.get("/metrics", metrics), web.get("/healthz", health), web.get("/readyz", readiness)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.TCPSite(runner, host or None, port, ssl_context=tls).start()
    return runner
