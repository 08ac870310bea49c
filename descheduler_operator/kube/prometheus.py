"""Asks Prometheus for each node's load. Whoever writes a policy chooses the address, so credentials are guarded."""

import base64
import re
import ssl
from collections import defaultdict
from collections.abc import Collection, Mapping
from urllib.parse import quote

import aiohttp
import msgspec

from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.cluster.records import Node
from descheduler_operator.cluster.usage import METRIC_RESOURCE, Readings, Sample
from descheduler_operator.kube.api import Api, ApiError, read_at_most
from descheduler_operator.policy.utilization import PrometheusQuery, PrometheusServer, SecretReference

_TIMEOUT_SECONDS, _MOST_REPLY_BYTES = 10, 16 * 2**20
# A rate over a counter can stray a little past its true range.
_STRAY = 0.05
_HINTS = {  # by the first digit of the status
    3: "redirects are not followed; set url to the final address",
    4: "check the query, the credentials and the headers",
}


class _Series(msgspec.Struct):
    metric: dict[str, str]
    value: tuple[float, str | float] = (0, "NaN")  # text such as +Inf; a native histogram has none


class _Vector(msgspec.Struct):
    result: list[_Series]


class _Reply(msgspec.Struct):
    data: _Vector


class _Unusable(Exception):
    pass


class Prometheus:
    def __init__(self, api: Api, send_token_to: Collection[str] = ()) -> None:
        self._api, self._trusted = api, {address.rstrip("/") for address in send_token_to}

    async def read(self, server: PrometheusServer, query: PrometheusQuery, nodes: Mapping[str, Node]) -> Readings:
        now = self._api.clock.now()
        try:
            series = await self._ask(server, query.promql)
        except (_Unusable, ApiError) as error:
            return Readings(error=f"Prometheus at {server.url}: {error}")
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            # The reply's own words stay out of status: the address might be anything, and might echo the token.
            return Readings(error=f"Prometheus at {server.url}: no usable reply ({type(error).__name__})")
        percent = _by_node(series, query.node_label, nodes)
        if not percent:
            return Readings(
                error=f"none of Prometheus's {len(series)} samples is from 0 to 1 with a node in {query.node_label}"
            )
        since = now - seconds(query.window)
        return Readings(
            nodes={name: (Sample(since, now, {METRIC_RESOURCE: value}),) for name, value in percent.items()}
        )

    async def _ask(self, server: PrometheusServer, promql: str) -> list[_Series]:
        authorization = await self._authorization(server)
        trust = ssl.create_default_context(cadata=server.ca_bundle) if server.ca_bundle else True
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_TIMEOUT_SECONDS)) as session,
            session.get(
                f"{server.url.rstrip('/')}/api/v1/query",
                params={"query": promql},
                headers=server.headers | ({"Authorization": authorization} if authorization else {}),
                allow_redirects=False,
                ssl=trust,
            ) as response,
        ):
            if response.status != 200:
                raise _Unusable(f"status {response.status} ({_HINTS.get(response.status // 100, 'it is failing')})")
            body = await read_at_most(response, _MOST_REPLY_BYTES)
        try:
            return msgspec.json.decode(body, type=_Reply, strict=False).data.result
        except msgspec.DecodeError:
            raise _Unusable("the reply is not an instant vector") from None

    async def _authorization(self, server: PrometheusServer) -> str | None:
        if server.basic_auth:
            username, password = await self._secret(server.basic_auth.secret_reference, "username", "password")
            if ":" in username:
                raise _Unusable("basic auth cannot carry a username with a colon")
            return aiohttp.encode_basic_auth(username, password)
        if server.auth_token:
            (token,) = await self._secret(server.auth_token.secret_reference, "prometheusAuthToken")
            return f"Bearer {token.strip()}"
        if server.url.rstrip("/") in self._trusted:
            return (await self._api.headers()).get("Authorization")
        return None

    async def _secret(self, reference: SecretReference, *keys: str) -> list[str]:
        """Less the line break that `echo` or an editor leaves at the end."""
        if reference.namespace != self._api.namespace:
            raise _Unusable(f"Secrets are read only from the operator's namespace, {self._api.namespace}")
        secret = await self._api.find(
            f"/api/v1/namespaces/{self._api.namespace}/secrets/{quote(reference.name, safe='')}"
        )
        data = (secret or {}).get("data", {})
        for key in keys:
            if not data.get(key):
                raise _Unusable(f"there is no Secret {reference.name} with the key {key}")
        return [base64.b64decode(data[key]).decode().rstrip("\r\n") for key in keys]


def _by_node(series: list[_Series], label: str, nodes: Mapping[str, Node]) -> dict[str, float]:
    """Of several samples for one node, the highest counts. If one is unusable, the highest is not known."""
    known = {address: name for name, node in nodes.items() for address in node.addresses}
    known |= {name: name for name in nodes}
    shares = defaultdict(list)
    for entry in series:
        written = entry.metric.get(label, "")
        if name := known.get(written) or known.get(re.sub(r":[0-9]+$", "", written).strip("[]")):
            shares[name].append(float(entry.value[1]))
    return {
        name: min(100, max(0, 100 * max(values)))
        for name, values in shares.items()
        if all(-_STRAY <= value <= 1 + _STRAY for value in values)  # never true of NaN
    }
