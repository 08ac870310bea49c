"""A small blocking client, for setting up a sandbox and looking at it."""

import http.client
import json
import ssl
from pathlib import Path
from typing import Any

import urllib3

from descheduler_operator.kube.api import MERGE_PATCH, ApiError
from descheduler_operator.sandbox.objects import Object


def get_text(port: int, path: str, trust: ssl.SSLContext | None = None) -> tuple[int, str]:
    """From a loopback port. The status is 0 when nothing answers."""
    connection = (
        http.client.HTTPSConnection("127.0.0.1", port, timeout=10, context=trust)
        if trust
        else http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    )
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    except (OSError, http.client.HTTPException) as error:
        return 0, str(error)
    finally:
        connection.close()


class Client:
    def __init__(self, port: int, certificate: Path, token: str) -> None:
        self.trust, self._token = ssl.create_default_context(cafile=certificate), token
        # Tests poll, and a handshake costs more than a request.
        self._pool = urllib3.HTTPSConnectionPool(
            "127.0.0.1", port, timeout=120, maxsize=16, retries=False, ssl_context=self.trust
        )
        self._resources: dict[str, Object] = {}

    def call(self, method: str, path: str, body: Any = None, content_type: str = "application/json") -> Any:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        response = self._pool.urlopen(method, path, None if body is None else json.dumps(body), headers)
        text = response.data.decode()
        reply = json.loads(text) if text.startswith("{") else {"message": text}
        if response.status >= 300:
            raise ApiError(response.status, reply["message"])
        return reply

    def items(self, path: str) -> list[Object]:
        items: list[Object] = self.call("GET", path)["items"]
        return items

    def patch(self, path: str, patch: Object) -> Any:
        return self.call("PATCH", path, patch, MERGE_PATCH)

    def collection_of(self, resource: Object) -> str:
        version, kind = resource["apiVersion"], resource["kind"]
        root = f"/{'api' if version == 'v1' else 'apis'}/{version}"
        if kind not in self._resources:
            self._resources |= {r["kind"]: r for r in self.call("GET", root)["resources"] if "/" not in r["name"]}
        served = self._resources[kind]
        scope = f"/namespaces/{resource['metadata'].get('namespace', 'default')}" if served["namespaced"] else ""
        return f"{root}{scope}/{served['name']}"

    def create(self, resource: Object) -> Any:
        """With the status that it is given, which the API server would otherwise drop."""
        collection = self.collection_of(resource)
        created = self.call("POST", collection, resource)
        if resource.get("status") and resource["kind"] != "Node":
            return self.patch(f"{collection}/{created['metadata']['name']}/status", {"status": resource["status"]})
        return created
