"""Objects with one value changed to an extreme that still has the right type, as the API server would store it."""

import re
from collections.abc import Iterator

from descheduler_operator.cluster import names

_NUMBERS = (0, -1, 2**31 - 1, -(2**31), 2**63 - 1, -(2**63))
_TIMES = ("0001-01-01T00:00:00Z", "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59Z", "9999-12-31T23:59:59-23:00")
_TEXTS = ("", "{x}%s[/b]", "a/" * 400, "9" * 5000, "²", "\0", "8Ei", "1e99", "-1", "1n", "nan")
_ZONES = ("a/" * 400, "a." * 400, "Europe", "tzdata.zi", "__init__", "__pycache__/x")
_DAYS = ("L,LW/2 * *", "* * 1#2/2", "* * 5L/2", "31 2 *", f"*/{'9' * 900} * *", f"1{'/1' * 490} * *")
_ANNOTATIONS = [*_TIMES, *_TEXTS, "999999h" * 100]
_ANNOTATIONS += [*(f"Mon 09:00-10:00 {zone}" for zone in _ZONES), *(f"0 3 {days}" for days in _DAYS)]


def leaves(value, path=()) -> Iterator[tuple[tuple, object]]:
    if isinstance(value, dict | list):
        for key, entry in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(entry, (*path, key))
    else:
        yield path, value


def changes(resource) -> Iterator[tuple[tuple, object]]:
    """Each a path in the object, and what to put there."""
    for path, value in leaves(resource):
        if path in (("kind",), ("apiVersion",), ("metadata", "name"), ("metadata", "namespace"), ("metadata", "uid")):
            continue
        if type(value) is int:
            yield from ((path, number) for number in _NUMBERS)
        elif isinstance(value, str):
            yield from ((path, text) for text in (_TIMES if re.match(r"\d{4}-\d\d-", value) else _TEXTS))
    for value in _ANNOTATIONS:
        yield from ((("metadata", "annotations", key), value) for key in sorted(names.KEPT_ANNOTATIONS))


def changed(value, path, new):
    if not path:
        return new
    if isinstance(value, list):
        return [changed(entry, path[1:], new) if n == path[0] else entry for n, entry in enumerate(value)]
    return value | {path[0]: changed(value.get(path[0], {}), path[1:], new)}
