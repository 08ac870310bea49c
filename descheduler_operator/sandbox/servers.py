"""A loopback server on a thread, for the things that the sandbox only pretends to be."""

import json
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes


@dataclass
class Response:
    body: Any = ""  # text, or anything that JSON can hold
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


@contextmanager
def serve(answer: Callable[[Request], Response], tls: tuple[Path, Path] | None = None) -> Iterator[int]:
    """Yields the port."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            response = answer(Request(self.path, self.headers, body))
            is_text = isinstance(response.body, str)
            payload = (response.body if is_text else json.dumps(response.body)).encode()
            content_type = "text/plain; version=0.0.4" if is_text else "application/json"
            with suppress(OSError):  # the client gave up
                self.send_response(response.status)
                for name, value in (
                    {"Content-Type": content_type, "Content-Length": len(payload)} | response.headers
                ).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(payload)

        def do_POST(self) -> None:
            self.do_GET()

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
