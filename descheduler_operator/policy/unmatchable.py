"""Arguments that were hardly meant. Upstream accepts them, so they are warned of and not refused."""

import re
from collections.abc import Iterator

from descheduler_operator.cluster.documents import dig
from descheduler_operator.cluster.names import NAMESPACE_PATTERN
from descheduler_operator.cluster.selectors import KEY_PATTERN, VALUE_PATTERN
from descheduler_operator.policy.arguments import Arguments, PodLifeTime

_SHORT_LIFETIME_SECONDS = 600
_FORMS = (
    (
        ("namespaces.include", "namespaces.exclude", "evictableNamespaces.exclude"),
        NAMESPACE_PATTERN,
        "a namespace's whole name, in lower case",
    ),
    (
        ("ownerKinds.include", "ownerKinds.exclude", "excludeOwnerKinds"),
        "[A-Z][-A-Za-z0-9]*",
        "a kind, such as ReplicaSet",
    ),
    (
        ("includedTaints", "excludedTaints"),
        f"{KEY_PATTERN}(={VALUE_PATTERN})?",
        "a taint's key or key=value, without its effect",
    ),
)


def unmatchable(args: Arguments) -> Iterator[str]:
    """Names that nothing can ever have."""
    written = args.model_dump(by_alias=True)
    for paths, pattern, form in _FORMS:
        for path in paths:
            for entry in dig(written, *path.split(".")) or ():
                if not re.fullmatch(pattern, entry):
                    yield f"{type(args).__name__}'s {path} has {entry!r}, which can never match: write {form}"


def short_lifetime(args: Arguments) -> Iterator[str]:
    """A lifetime that every healthy pod soon reaches was most likely meant in hours or minutes."""
    if not isinstance(args, PodLifeTime) or (lifetime := args.max_pod_life_time_seconds) is None:
        return
    for_running_pods = not args.states or "Running" in args.states
    if lifetime <= _SHORT_LIFETIME_SECONDS and for_running_pods and not (args.conditions or args.exit_codes):
        yield (
            f"PodLifeTime's maxPodLifeTimeSeconds is {lifetime}, so it restarts every running pod once that is "
            f"{lifetime} seconds old, again and again. A day is 86400"
        )
