"""The options that several commands share, and how their values are read."""

import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from descheduler_operator.cli.messages import tell
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.names import NAMESPACE_PATTERN

if TYPE_CHECKING:
    from descheduler_operator.imports.loading import Loaded


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


def checked_namespace(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(NAMESPACE_PATTERN, name):
        raise BadInput(f"--namespace: {name!r} is not the name of a namespace")
    return name


_MOST_SCHEDULERS = 32
_FILE_HELP = "Our resources, or upstream's policy in any form that people keep it in. - is standard input. Repeatable."
ChartVersion = Annotated[
    str | None, Option("--chart-version", help="The version of upstream's chart, for Helm values that name none.")
]
Files = Annotated[list[str], Option("--filename", "-f", help=_FILE_HELP)]
OptionalFiles = Annotated[list[str] | None, Option("--filename", "-f", help=_FILE_HELP)]
SnapshotFile = Annotated[
    str | None, Option("--snapshot", help="Read the cluster from this file, or a dump's folder. - is standard input.")
]
Output = Annotated[Format, Option("--output", "-o", help="json lists everything.")]
Now = Annotated[str | None, Option("--now", help="Plan as at this time, such as 2026-01-31T12:00:00Z.")]
NoSafeguards = Annotated[bool, Option("--no-safeguards", help="Decide as upstream does, less its mistakes.")]
Schedulers = Annotated[
    list[str] | None,
    Option("--scheduler", metavar="NAME=SCORING", help="As in spec.schedulers: default-scheduler=Packing. Repeatable."),
]
Kubeconfig = Annotated[
    str | None, Option("--kubeconfig", help="By default KUBECONFIG, ~/.kube/config, or the pod's own account.")
]
KubeContext = Annotated[str | None, Option("--context", help="The kubeconfig's context.")]
Namespace = Annotated[
    str | None, Option("--namespace", "-n", help="The operator's namespace.", callback=checked_namespace)
]
SendTokenTo = Annotated[
    list[str] | None,
    Option("--send-token-to", help="A Prometheus URL that may be sent our Kubernetes token. Repeatable."),
]


def schedulers(given: list[str] | None) -> dict[str, str]:
    for text in given or ():
        if not re.fullmatch(r"[-./\w]{1,253}=(Spreading|Packing)", text):
            raise BadInput(f"--scheduler: {text!r} is not a scheduler's name and then =Packing or =Spreading")
    if len(scorings := dict(text.split("=") for text in given or ())) > _MOST_SCHEDULERS:
        raise BadInput(f"--scheduler: a policy describes at most {_MOST_SCHEDULERS}")
    return scorings


def read(name: str, most: int = -1) -> tuple[bytes, str]:
    """The bytes, and what to call the file in a message."""
    if name == "-":
        return sys.stdin.buffer.read(most), "<stdin>"
    try:
        with Path(name).open("rb") as file:
            return file.read(most), name
    except OSError as error:
        raise BadInput(f"{name}: {error.strerror}") from error


def check_policies(names: Iterable[str], chart_version: str | None) -> "tuple[list[Loaded], list[str]]":
    """The policies of the files that are valid, in their order, and the errors of the others."""
    # Imported here, so that commands that read no policy start without pydantic.
    from descheduler_operator.imports import loading, located, releases

    chart = releases.minor_of(chart_version)
    if chart is None and chart_version is not None:
        raise BadInput(f"--chart-version: {chart_version!r} is not a version of upstream's chart, such as 0.29.0")
    policies: list[Loaded] = []
    errors: list[str] = []
    for name in dict.fromkeys(names):
        try:
            policies += loading.load_all(*read(name, located.MOST_BYTES + 1), chart=chart)
        except BadInput as error:
            errors += error.args
    for loaded in policies:
        for warning in loaded.warnings:
            tell("warning", warning)
    return policies, errors


def read_policies(names: Iterable[str], chart_version: str | None) -> "list[Loaded]":
    """Upstream's files carry no name, so a name that is taken gets a number."""
    policies, errors = check_policies(names, chart_version)
    if errors:
        raise BadInput(*errors)
    named: dict[str, Loaded] = {}
    for loaded in policies:
        choices = chain([loaded.name], (f"{loaded.name}-{number}" for number in count(2)))
        name = next(name for name in choices if name not in named)
        named[name] = replace(loaded, name=name)
    return list(named.values())
