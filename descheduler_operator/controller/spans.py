"""The core's news as OpenTelemetry spans: one for a cycle, under it one for each strategy, and under that evictions."""

import os
from dataclasses import dataclass
from pathlib import Path

import grpc
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio
from opentelemetry.trace import Span, StatusCode, set_span_in_context

from descheduler_operator import __version__
from descheduler_operator.cluster import names
from descheduler_operator.controller.trace_settings import TraceSettings
from descheduler_operator.engine import news
from descheduler_operator.engine.steps import Answer
from descheduler_operator.ledger.history import Attempt

_MAY_HAVE_BEGUN = (Answer.ACCEPTED, Answer.BACKGROUND, Answer.UNKNOWN)


def provider(settings: TraceSettings) -> TracerProvider:
    service = settings.service or OTELResourceDetector().detect().attributes.get("service.name")
    about = {"service.name": service or settings.default_service, "service.version": __version__}
    about |= {"service.namespace": settings.namespace} if settings.namespace else {}
    sampler = None if settings.sample_rate is None else ParentBasedTraceIdRatio(settings.sample_rate)
    made = TracerProvider(sampler, Resource.create(about), shutdown_on_exit=False)
    made.add_span_processor(BatchSpanProcessor(_exporter(settings)))
    return made


def _exporter(settings: TraceSettings) -> SpanExporter:
    if settings.authority:
        credentials = grpc.ssl_channel_credentials(Path(settings.authority).read_bytes())
        return GrpcExporter(settings.endpoint, insecure=False, credentials=credentials)
    if settings.endpoint:
        return GrpcExporter(settings.endpoint, insecure=True)  # as upstream's flags have it
    protocol = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    if protocol not in (None, "", "grpc", "http/protobuf"):
        raise ValueError(f"the protocol {protocol} is neither grpc nor http/protobuf")
    return HttpExporter() if protocol == "http/protobuf" else GrpcExporter()


def _nanoseconds(time: float) -> int:
    return round(time * 1e9)


@dataclass(frozen=True)
class _Cycle:
    span: Span
    strategies: dict[str, Span]  # by step


class Spans:
    def __init__(self, provider: TracerProvider) -> None:
        self._provider, self._tracer = provider, provider.get_tracer(names.PRODUCT, __version__)
        self._cycles: dict[str, _Cycle] = {}  # by policy, while it makes its moves
        self._evictions: dict[str, Span] = {}  # by attempt, until its outcome is known

    def hear(self, item: news.News) -> None:
        match item:
            case news.Planned():
                self._planned(item)
            case news.CycleEnded(policy) | news.Forgotten(policy):
                self._end_cycle(policy)
            case news.Answered(attempt, _, reply):
                self._begin_eviction(attempt, reply.answer)
                if reply.answer not in _MAY_HAVE_BEGUN:
                    self._end_eviction(attempt, "Refused", reply.message, went_badly=True)
            case news.Lost(attempt):
                self._end_eviction(attempt, "Lost", "the request did not arrive", went_badly=True)
            case news.Closed(attempt):
                self._end_eviction(attempt, attempt.outcome.value, attempt.message, went_badly=attempt.went_badly)

    def close(self) -> None:
        for span in (*self._evictions.values(), *(cycle.span for cycle in self._cycles.values())):
            span.end()
        self._provider.shutdown()

    def _planned(self, planned: news.Planned) -> None:
        self._end_cycle(planned.policy)
        plan = planned.plan
        span = self._tracer.start_span("cycle", start_time=_nanoseconds(planned.started))
        span.set_attributes({"policy": planned.policy, "trigger": planned.trigger, "dryRun": planned.dry_run})
        span.set_attributes({"planned": len(plan.moves), "spared": len(plan.spared), "summary": plan.summary})
        cycle = self._cycles[planned.policy] = _Cycle(span, {})
        # The core knows how long each strategy took, not when. They ran in turn, so they are laid end to end.
        time = planned.started
        for result in plan.strategies:
            strategy = self._tracer.start_span("strategy", set_span_in_context(span), start_time=_nanoseconds(time))
            strategy.set_attributes({"strategy": result.name, "profile": result.profile})
            strategy.set_attributes({"planned": result.evicted, "summary": result.summary})
            time += result.seconds
            strategy.end(_nanoseconds(time))
            cycle.strategies[result.step] = strategy
        if planned.dry_run or not plan.moves:
            self._end_cycle(planned.policy)

    def _end_cycle(self, policy: str) -> None:
        if cycle := self._cycles.pop(policy, None):
            cycle.span.end()

    def _begin_eviction(self, attempt: Attempt, answer: Answer) -> None:
        cycle = self._cycles.get(attempt.policy)
        parent = set_span_in_context(cycle.strategies.get(attempt.step, cycle.span)) if cycle else None
        span = self._tracer.start_span("eviction", parent, start_time=_nanoseconds(attempt.started))
        span.set_attributes({"k8s.namespace.name": attempt.namespace, "k8s.pod.name": attempt.name})
        span.set_attributes({"k8s.node.name": attempt.source, "expectedNodes": list(attempt.expected[:10])})
        span.set_attributes({"id": attempt.id, "reason": attempt.reason, "result": answer.name.capitalize()})
        self._evictions[attempt.id] = span

    def _end_eviction(self, attempt: Attempt, outcome: str, message: str, *, went_badly: bool) -> None:
        if span := self._evictions.pop(attempt.id, None):
            span.set_attributes({"outcome": outcome} | ({"actualNode": attempt.landed} if attempt.landed else {}))
            if went_badly:
                span.set_status(StatusCode.ERROR, message)
            span.end()
