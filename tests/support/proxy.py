"""A loopback proxy in front of the real API server, which injects faults."""

import asyncio
import json
import re
import ssl
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

from descheduler_operator.sandbox.processes import free_port

EVICTION = r"POST .*/eviction\b"
_EXPIRED = {
    "type": "ERROR",
    "object": {"kind": "Status", "apiVersion": "v1", "code": 410, "message": "too old resource version"},
}


@dataclass
class Fault:
    pattern: str  # of "METHOD path?query"
    times: float = float("inf")
    status: int = 0  # answer with this, and do not forward
    headers: dict = field(default_factory=dict)
    delay: float = 0
    lose_reply: bool = False
    expire: bool = False  # answer a watch with 410
    cut: bool = False  # end a watch at once, as if it had run its time
    hits: int = 0


class Proxy:
    def __init__(self, plane):
        self._plane, self.faults, self.requests = plane, [], []
        self.url = f"https://127.0.0.1:{free_port()}"
        self.silenced = None  # a pattern of watches that stay open and deliver nothing
        self.rewrite = lambda data: data
        self.epoch = 0  # raising it cuts every open watch

    def inject(self, pattern, **settings):
        self.faults.append(Fault(pattern, **settings))
        return self.faults[-1]

    def seen(self, pattern):
        return [line for line in self.requests if re.match(pattern, line)]

    @contextmanager
    def running(self):
        stop, started = threading.Event(), threading.Event()
        thread = threading.Thread(target=lambda: asyncio.run(self._serve(started, stop)), daemon=True)
        thread.start()
        started.wait()
        try:
            yield self
        finally:
            stop.set()
            thread.join()

    async def _serve(self, started, stop):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        await runner.setup()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self._plane.certificate, self._plane.key)
        connector = aiohttp.TCPConnector(ssl=self._plane.client.trust, limit=0)
        async with aiohttp.ClientSession(connector=connector) as self._session:
            await web.TCPSite(runner, "127.0.0.1", int(self.url.rsplit(":", 1)[1]), ssl_context=tls).start()
            started.set()
            await asyncio.to_thread(stop.wait)
            await runner.cleanup()

    async def _handle(self, request):
        line, body = f"{request.method} {request.path_qs}", await request.read()
        self.requests.append(line)
        fault = next((f for f in self.faults if f.hits < f.times and re.match(f.pattern, line)), Fault(""))
        fault.hits += 1
        if fault.status:
            return web.Response(status=fault.status, text="injected", headers=fault.headers)
        if fault.cut:
            return web.Response(text="")
        if fault.expire:
            return web.Response(text=json.dumps(_EXPIRED) + "\n")
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type") if name in request.headers}
        url = f"https://127.0.0.1:{self._plane.port}{request.raw_path}"
        with suppress(aiohttp.ClientError, ConnectionError):
            async with self._session.request(request.method, url, data=body or None, headers=headers) as upstream:
                if "watch" in request.query and upstream.status == 200:
                    return await self._stream(request, line, upstream)
                reply = self.rewrite(await upstream.read())
                await asyncio.sleep(fault.delay)
                if not fault.lose_reply:
                    return web.Response(status=upstream.status, body=reply, content_type=upstream.content_type)
        if request.transport:
            request.transport.abort()
        return web.Response()

    async def _stream(self, request, line, upstream):
        response, epoch = web.StreamResponse(), self.epoch
        await response.prepare(request)
        while epoch == self.epoch:
            with suppress(TimeoutError):
                data = await asyncio.wait_for(upstream.content.readany(), 0.2)
                while self.silenced and re.match(self.silenced, line) and epoch == self.epoch:  # noqa: ASYNC110
                    await asyncio.sleep(0.1)
                if not data or epoch != self.epoch:
                    break
                await response.write(self.rewrite(data))
        if epoch != self.epoch:
            raise ConnectionError
        return response
