"""Whether to trace. The SDK is an extra, and slow to load, so only `spans` imports it."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from descheduler_operator.cluster import names
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.controller.driver import Listener
from descheduler_operator.controller.trace_settings import TraceSettings

log = logging.getLogger(__name__)

_ENDPOINT_VARIABLES = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")


@contextmanager
def listeners(settings: TraceSettings) -> Iterator[list[Listener]]:
    """One for the driver if traces are asked for, else none. Leaving sends the last spans."""
    by_variables = any(map(os.environ.get, _ENDPOINT_VARIABLES)) and os.environ.get("OTEL_TRACES_EXPORTER") != "none"
    tracer = None
    if settings.endpoint or by_variables:
        try:
            from descheduler_operator.controller import spans

            tracer = spans.Spans(spans.provider(settings))
        except (ImportError, OSError, ValueError) as error:
            why = f"install {names.PRODUCT}[tracing]" if isinstance(error, ImportError) else str(error)
            # Platforms set the variables on every pod, so they alone never stop one.
            if settings.endpoint and not settings.may_do_without:
                raise BadInput(f"cannot set up traces: {why}") from error
            log.warning("Cannot set up traces", extra={"error": why})
    if tracer is None:
        yield []
        return
    with closing(tracer):
        yield [tracer.hear]
