"""Upstream's command line. Typer cannot read Go's `--switch=false`, so this one is argparse's."""

import argparse
import re
from collections.abc import Callable, Sequence
from ipaddress import ip_address
from typing import NamedTuple, NoReturn

from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.names import NAMESPACE_PATTERN
from descheduler_operator.cluster.quantities import seconds
from descheduler_operator.imports.flags import OLD_FLAGS, Flags
from descheduler_operator.kube.tls import VERSIONS

_SWITCHES = {
    "dry-run": "Plan and log, but evict nothing.",
    "disable-metrics": "Serve /healthz but not /metrics.",
    "leader-elect": "Evict only while holding the Lease.",
    "otel-fallback-no-op-on-error": "Go on without traces if they cannot be set up.",
    "evict-local-storage-pods": argparse.SUPPRESS,
}
# Upstream's other flags, past and present, tune its Go libraries.
_IGNORED_SWITCHES = (
    "enable-http2", "disable-http2-serving", "permit-address-sharing", "permit-port-sharing", "log-json-split-stream",
    "log-text-split-stream", "logtostderr", "alsologtostderr", "add-dir-header", "skip-headers", "skip-log-headers",
    "one-output",
)  # fmt: skip
_IGNORED_OPTIONS = (
    "cert-dir", "http2-max-streams-per-connection", "tls-cipher-suites", "tls-curve-preferences", "tls-sni-cert-key",
    "vmodule", "log-flush-frequency", "log-json-info-buffer-size", "log-text-info-buffer-size", "log-dir", "log-file",
    "log-file-max-size", "log-backtrace-at", "stderrthreshold",
)  # fmt: skip
_ALWAYS_ON = "EvictionsInBackground"


class CommandLine(NamedTuple):
    flags: argparse.Namespace
    of_the_policy: Flags  # the old flags that stand in for its fields
    ignored: list[str]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(message)


def parse(words: Sequence[str]) -> CommandLine:
    flags = _parser().parse_args(map(_spelled_out, words))

    def given(names: Sequence[str]) -> Flags:
        values = {name: getattr(flags, name.replace("-", "_")) for name in names}
        return {name: value for name, value in values.items() if value is not None}

    gates = [gate.strip() for listed in flags.feature_gates for gate in listed.split(",") if gate.strip()]
    ignored = [f"--{name}" for name in given(_IGNORED_SWITCHES + _IGNORED_OPTIONS)]
    ignored += [f"--feature-gates={gate}" for gate in gates if gate != f"{_ALWAYS_ON}=true"]
    return CommandLine(flags, given(list(OLD_FLAGS)), ignored)


def _spelled_out(word: str) -> str:
    """In Go, a switch never takes the next word as its value, and _ in a name reads as -."""
    if not word.startswith("--"):
        return word
    name, equals, value = word.removeprefix("--").partition("=")
    name = name.replace("_", "-")
    return f"--{name}=true" if not equals and name in (*_SWITCHES, *_IGNORED_SWITCHES) else f"--{name}{equals}{value}"


def _switch(text: str) -> bool:
    if text.lower() not in ("true", "t", "1", "false", "f", "0"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() in ("true", "t", "1")


def _duration(text: str) -> float:
    try:
        return seconds(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _port(text: str) -> int:
    if not (re.fullmatch("[0-9]{1,5}", text) and int(text) <= 65535):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port")
    return int(text)


def _matching(pattern: str, what: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise argparse.ArgumentTypeError(f"{text!r} is not {what}")
        return text

    return check


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="descheduler",
        usage="descheduler --policy-config-file FILE [flags]",
        description="Runs a policy file with descheduler-operator's core, and kubernetes-sigs/descheduler's flags.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--policy-config-file", required=True, metavar="FILE", help="A policy in any form that `validate` takes.")
    for name, default, text in (
        ("descheduling-interval", "0", "The time between cycles. With 0, finish one cycle's work and exit."),
        ("time-limit", "5m", "With no interval, exit after this long even if work remains."),
        ("leader-elect-lease-duration", "137s", "How long a standby waits for a silent leader."),
        ("leader-elect-renew-deadline", "107s", "How long a leader goes on without a renewal."),
        ("leader-elect-retry-period", "26s", "The time between renewals."),
    ):
        add(f"--{name}", type=_duration, default=default, metavar="DURATION", help=f"{text} Default: {default}.")
    for name, text in _SWITCHES.items():
        add(f"--{name}", type=_switch, default=False, nargs="?", metavar="=false", help=text)

    add("--leader-elect-resource-lock", choices=["leases"], help="The kind of lock.")
    lease, namespace = _matching("[-.a-z0-9]{1,253}", "a Lease's name"), _matching(NAMESPACE_PATTERN, "a namespace")
    add("--leader-elect-resource-name", type=lease, default="descheduler", metavar="NAME", help="The Lease.")
    add("--leader-elect-resource-namespace", type=namespace, default="kube-system", metavar="NAME", help="Where it is.")

    add("--client-connection-kubeconfig", "--kubeconfig", metavar="FILE", help="By default, as kubectl finds it.")
    add("--client-connection-qps", type=float, default=0, metavar="N", help="Requests a second. Default: 50.")
    add("--client-connection-burst", type=int, default=0, metavar="N", help="Requests at once. Default: 2 s worth.")
    add("--send-token-to", action="append", default=[], metavar="URL", help="A Prometheus that may have our token.")

    add("--bind-address", type=ip_address, default="0.0.0.0", metavar="IP", help="Where to serve. Default: everywhere.")
    add("--secure-port", type=_port, default=10258, metavar="PORT", help="For HTTPS, or 0 for none. Default: 10258.")
    add("--tls-cert-file", metavar="FILE", help="The server's certificate. By default, a self-signed one.")
    add("--tls-private-key-file", metavar="FILE", help="Its key.")
    add("--tls-min-version", choices=VERSIONS, default="VersionTLS12", metavar="NAME", help="Such as VersionTLS13.")

    add("-v", "--v", type=int, default=0, metavar="LEVEL", help="From 5, log debug messages too.")
    add("--logging-format", choices=["text", "json"], default="text", help="The form of each log line.")
    add("--feature-gates", action="append", default=[], metavar="LIST", help=f"{_ALWAYS_ON} is always on.")

    add("--otel-collector-endpoint", metavar="HOST:PORT", help="Send traces there, by OTLP over gRPC.")
    add("--otel-transport-ca-cert", metavar="FILE", help="The collector's authority. Without it, there is no TLS.")
    add("--otel-service-name", metavar="NAME", help="The traces' service.name. Default: descheduler.")
    add("--otel-trace-namespace", metavar="NAME", help="The traces' service.namespace.")
    add("--otel-sample-rate", type=float, metavar="SHARE", help="The share of cycles to trace. Default: 1.")

    for name in (*(OLD_FLAGS.keys() - _SWITCHES), *_IGNORED_SWITCHES, *_IGNORED_OPTIONS):
        add(f"--{name}", help=argparse.SUPPRESS)
    return parser
