"""The `descheduler` command, which takes the flags of kubernetes-sigs/descheduler and runs a policy file."""

import argparse
import asyncio
import logging
import sys
from collections.abc import Sequence

from descheduler_operator import __version__
from descheduler_operator.cli import options
from descheduler_operator.cli.upstream_flags import parse
from descheduler_operator.cluster.errors import BadInput, Failure
from descheduler_operator.controller import standalone, traces
from descheduler_operator.controller.trace_settings import TraceSettings
from descheduler_operator.imports import loading
from descheduler_operator.imports.located import MOST_BYTES
from descheduler_operator.kube import logs, tls
from descheduler_operator.kube.api import Target
from descheduler_operator.kube.lease import Timing

log = logging.getLogger(__name__)

_DEBUG_FROM = 5  # upstream's manifests pass 3, and people raise it to 4 to see why a pod stays
_OUR_QPS = 50


def main() -> None:
    """Exit codes: 0 done, 2 bad input, 1 anything else."""
    logs.configure(as_json=False, level="info")
    try:
        _run(sys.argv[1:])
    except BadInput as error:
        for message in error.args:
            log.error("Bad input", extra={"error": message})
        sys.exit(2)
    except (Failure, OSError) as error:
        log.error("Cannot go on", extra={"error": str(error)})
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def _run(words: Sequence[str]) -> None:
    if words in (["version"], ["--version"]):
        print(__version__)
        return
    flags, of_the_policy, ignored = parse(words)
    logs.configure(as_json=flags.logging_format == "json", level="debug" if flags.v >= _DEBUG_FROM else "info")
    for flag in ignored:
        log.warning("This flag has no effect", extra={"flag": flag})
    policies = loading.load_all(*options.read(flags.policy_config_file, MOST_BYTES + 1), given=of_the_policy)
    for loaded in policies:
        for warning in loaded.warnings:
            log.warning("Check the policy file", extra={"warning": warning})
    settings = standalone.Settings(
        specs={loaded.name: loaded.spec for loaded in policies},
        interval=flags.descheduling_interval,
        time_limit=flags.time_limit,
        dry_run=flags.dry_run,
        target=Target(flags.client_connection_kubeconfig),
        qps=flags.client_connection_qps if flags.client_connection_qps > 0 else _OUR_QPS,
        burst=flags.client_connection_burst if flags.client_connection_burst > 0 else None,
        send_token_to=flags.send_token_to,
        lease=_lease(flags),
        elects=flags.leader_elect,
        server=_server(flags),
    )
    with traces.listeners(_tracing(flags)) as listeners:
        asyncio.run(standalone.run(settings, listeners))


def _lease(flags: argparse.Namespace) -> Timing:
    if flags.leader_elect and not flags.descheduling_interval:
        raise BadInput("--leader-elect needs --descheduling-interval")
    terms = Timing(
        name=flags.leader_elect_resource_name,
        namespace=flags.leader_elect_resource_namespace,
        duration=flags.leader_elect_lease_duration,
        renew_deadline=flags.leader_elect_renew_deadline,
        retry_period=flags.leader_elect_retry_period,
    )
    if flags.leader_elect and not terms.duration > terms.renew_deadline > terms.retry_period > 0:
        raise BadInput("--leader-elect-lease-duration must exceed the renew deadline, and that the retry period")
    return terms


def _server(flags: argparse.Namespace) -> standalone.Server | None:
    if not flags.secure_port:
        return None
    if bool(flags.tls_cert_file) != bool(flags.tls_private_key_file):
        raise BadInput("--tls-cert-file and --tls-private-key-file go together")
    least = tls.VERSIONS[flags.tls_min_version]
    return standalone.Server(
        host="" if flags.bind_address.is_unspecified else str(flags.bind_address),  # both IP families, as in Go
        port=flags.secure_port,
        tls=tls.from_files(flags.tls_cert_file, flags.tls_private_key_file, least)
        if flags.tls_cert_file
        else tls.self_signed(least),
        has_metrics=not flags.disable_metrics,
    )


def _tracing(flags: argparse.Namespace) -> TraceSettings:
    return TraceSettings(
        endpoint=flags.otel_collector_endpoint,
        authority=flags.otel_transport_ca_cert,
        service=flags.otel_service_name,
        default_service="descheduler",
        namespace=flags.otel_trace_namespace,
        sample_rate=flags.otel_sample_rate,
        may_do_without=flags.otel_fallback_no_op_on_error,
    )
