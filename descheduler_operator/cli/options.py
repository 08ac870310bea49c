"""The options that several commands share, and how their values are read."""

import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from descheduler_operator.cli.terminal import tell
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.names import NAMESPACE_PATTERN
from descheduler_operator.imports import loading, releases
from descheduler_operator.imports.located import MOST_BYTES


def _namespace(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(NAMESPACE_PATTERN, name):
        raise BadInput(f"--namespace: {name!r} is not the name of a namespace")
    return name


def _minor_of(version: str | None) -> int | None:
    if version is not None and releases.minor_of(version) is None:
        raise BadInput(f"--chart-version: {version!r} is not a version of upstream's chart, such as 0.29.0")
    return releases.minor_of(version)


_FILE_HELP = "Our resource, or upstream's policy in any form that people keep it in. - is standard input."
ChartVersion = Annotated[
    str | None, Option("--chart-version", help="The version of upstream's chart, for Helm values that name none.")
]
File = Annotated[str, Option("--filename", "-f", help=_FILE_HELP)]
OptionalFile = Annotated[str | None, Option("--filename", "-f", help=_FILE_HELP)]
PolicyName = Annotated[
    str | None, Option("--policy", help="A policy in the cluster, in place of -f. By default, its only one.")
]
SnapshotFile = Annotated[str | None, Option("--snapshot", help="Read the cluster from this file. - is standard input.")]
Now = Annotated[str | None, Option("--now", help="Plan as at this time, such as 2026-01-31T12:00:00Z.")]
NoSafeguards = Annotated[bool, Option("--no-safeguards", help="Decide as upstream does, less its mistakes.")]
Kubeconfig = Annotated[
    str | None, Option("--kubeconfig", help="By default KUBECONFIG, ~/.kube/config, or the pod's own account.")
]
KubeContext = Annotated[str | None, Option("--context", help="The kubeconfig's context.")]
Namespace = Annotated[str | None, Option("--namespace", "-n", help="The operator's namespace.", callback=_namespace)]
SendTokenTo = Annotated[
    list[str] | None,
    Option("--send-token-to", help="A Prometheus URL that may be sent our Kubernetes token. Repeatable."),
]


def read(name: str, most: int = -1) -> tuple[bytes, str]:
    """The bytes, and what to call the file in a message."""
    if name == "-":
        return sys.stdin.buffer.read(most), "<stdin>"
    try:
        with Path(name).open("rb") as file:
            return file.read(most), name
    except OSError as error:
        raise BadInput(f"{name}: {error.strerror}") from error


def read_policies(name: str, chart_version: str | None = None) -> list[loading.Loaded]:
    """Every policy in the file, in its order. There is at least one."""
    found = loading.load_all(*read(name, MOST_BYTES + 1), chart=_minor_of(chart_version))
    return [_with_warnings_told(loaded) for loaded in found]


def read_policy(name: str, chart_version: str | None = None) -> loading.Loaded:
    return _with_warnings_told(loading.load(*read(name, MOST_BYTES + 1), chart=_minor_of(chart_version)))


def _with_warnings_told(loaded: loading.Loaded) -> loading.Loaded:
    for warning in loaded.warnings:
        tell("warning", warning)
    return loaded
