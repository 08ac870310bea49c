"""Label selectors. A selector is a tuple of requirements, so it can key a cache."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
KEY_PATTERN = rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}"
VALUE_PATTERN = rf"(?:{_NAME})?"
_CLAUSE = re.compile(
    rf"!\s*(?P<absent>{KEY_PATTERN})|(?P<key>{KEY_PATTERN})"
    rf"(?:\s*(?P<sign>==|!=|=|<|>)\s*(?P<value>{VALUE_PATTERN})|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?"
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}
_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")


class Requirement(NamedTuple):
    key: str
    operator: str
    values: frozenset[str] = frozenset()

    def admits(self, value: str | None) -> bool:
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        (bound,) = self.values
        return value is not None and compares(value, self.operator, bound)


Selector = tuple[Requirement, ...]
EVERYTHING: Selector = ()
NOTHING: Selector = (Requirement("", "In"),)


def compares(value: str, operator: str, bound: str) -> bool:
    if not (_INTEGER.fullmatch(value) and _INTEGER.fullmatch(bound)):
        return False
    return int(value) > int(bound) if operator == "Gt" else int(value) < int(bound)


def requirement(key: str, operator: str, values: Iterable[str] = ()) -> Requirement:
    given = frozenset(values)
    well_formed = {
        "In": bool(given),
        "NotIn": bool(given),
        "Exists": not given,
        "DoesNotExist": not given,
        "Gt": len(given) == 1 and all(map(_INTEGER.fullmatch, given)),
        "Lt": len(given) == 1 and all(map(_INTEGER.fullmatch, given)),
    }
    if not well_formed.get(operator):
        raise ValueError(f"the operator {operator!r} on {key!r} cannot take the values {sorted(given)}")
    return Requirement(key, operator, given)


def equal_to(labels: Mapping[str, str]) -> Selector:
    return tuple(Requirement(key, "In", frozenset([value])) for key, value in sorted(labels.items()))


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(rule.admits(labels.get(rule.key)) for rule in selector)


def parse(text: str) -> Selector:
    """Read the form that `kubectl -l` takes, such as `a=b,c in (d,e),!f`."""
    if not text.strip():
        return EVERYTHING
    return tuple(_parse_clause(clause.strip()) for clause in re.split(r",(?![^()]*\))", text))


def _parse_clause(clause: str) -> Requirement:
    match = _CLAUSE.fullmatch(clause)
    values = [value.strip() for value in (match["values"] or match["value"] or "").split(",")] if match else []
    if match is None or not all(re.fullmatch(VALUE_PATTERN, value) for value in values):
        raise ValueError(f"{clause[:80]!r} is not a selector clause such as a=b, a!=b, a in (b,c) or !a")
    if match["absent"]:
        return Requirement(match["absent"], "DoesNotExist")
    if operator := match["sign"] or match["word"]:
        return requirement(match["key"], _OPERATORS[operator], values)
    return Requirement(match["key"], "Exists")
