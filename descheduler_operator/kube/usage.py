"""Gathers the measured load that a policy needs."""

import asyncio
from collections.abc import Collection, Mapping

from descheduler_operator.cluster.records import Node
from descheduler_operator.cluster.usage import Readings, Usage
from descheduler_operator.kube.api import Api
from descheduler_operator.kube.metrics_api import MetricsApi
from descheduler_operator.kube.prometheus import Prometheus
from descheduler_operator.policy.spec import Spec

_OPTIONAL_SECONDS = 1


class UsageSources:
    def __init__(self, api: Api, send_token_to: Collection[str] = ()) -> None:
        self.metrics_api, self._prometheus = MetricsApi(api), Prometheus(api, send_token_to)

    async def read(self, spec: Spec, nodes: Mapping[str, Node]) -> Usage:
        """A policy on requests gets the used figures that are at hand, and never waits long for them."""
        if spec.has_objectives or any(args.source == "KubernetesMetrics" for args in spec.measured):
            await self.metrics_api.warm_up()
            kubernetes = await self.metrics_api.with_pods()
        else:
            await self.metrics_api.first_poll(_OPTIONAL_SECONDS)
            kubernetes = self.metrics_api.latest
        return Usage(kubernetes=kubernetes, prometheus=await self.query(spec, nodes))

    async def query(self, spec: Spec, nodes: Mapping[str, Node]) -> dict[str, Readings]:
        server, queries = spec.prometheus, spec.queries
        if server is None:
            return {}
        readings = await asyncio.gather(*(self._prometheus.read(server, query, nodes) for query in queries))
        return {query.key: reading for query, reading in zip(queries, readings, strict=True)}
