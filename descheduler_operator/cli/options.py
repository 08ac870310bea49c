"""The options that several commands share, and how their values are read."""

import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from descheduler_operator.cli.terminal import tell
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.names import NAMESPACE_PATTERN
from descheduler_operator.imports import loading
from descheduler_operator.imports.located import MOST_BYTES


def _namespace(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(NAMESPACE_PATTERN, name):
        raise BadInput(f"--namespace: {name!r} is not the name of a namespace")
    return name


_FILE_HELP = "Our resource, an upstream policy, a manifest with one, or Helm values. - is standard input."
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


def read_policies(name: str) -> list[loading.Loaded]:
    """Every policy in the file, in its order. There is at least one."""
    return [_with_warnings_told(loaded) for loaded in loading.load_all(*read(name, MOST_BYTES + 1))]


def read_policy(name: str) -> loading.Loaded:
    return _with_warnings_told(loading.load(*read(name, MOST_BYTES + 1)))


def _with_warnings_told(loaded: loading.Loaded) -> loading.Loaded:
    for warning in loaded.warnings:
        tell("warning", warning)
    return loaded
