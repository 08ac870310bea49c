"""Names in a policy that nothing can ever have. Upstream accepts them, so they are warned of and not refused."""

import re
from collections.abc import Iterator

from descheduler_operator.cluster.documents import dig
from descheduler_operator.cluster.names import NAMESPACE_PATTERN
from descheduler_operator.cluster.selectors import KEY_PATTERN, VALUE_PATTERN
from descheduler_operator.policy.arguments import Arguments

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
    written = args.model_dump(by_alias=True)
    for paths, pattern, form in _FORMS:
        for path in paths:
            for entry in dig(written, *path.split(".")) or ():
                if not re.fullmatch(pattern, entry):
                    yield f"{type(args).__name__}'s {path} has {entry!r}, which can never match: write {form}"
