"""YAML read into plain data whose strings remember where they were written."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import yaml

from descheduler_operator.cluster.documents import check_shape, describe_yaml_error
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.policy.base import Path
from descheduler_operator.policy.faults import dotted, unknown_key

MOST_BYTES = 2**20
MOST_VALUES = 100_000
_ESCAPE = re.compile(r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\.", re.IGNORECASE)
_MERGE = "tag:yaml.org,2002:merge"
_TYPED = tuple(f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float"))


class Word(str):
    """A key or a string value."""

    line: int
    path: Path
    is_block: bool

    def respelled(self, text: str) -> Self:
        word = type(self)(text)
        vars(word).update(vars(self))
        return word


@dataclass
class Report:
    """Everything to tell the user about one file."""

    source: str
    errors: list[tuple[int, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def _place(self, at: str) -> str:
        return f"{self.source}:{at.line}: {dotted(at.path)}" if isinstance(at, Word) else f"{self.source}: {at}"

    def error(self, at: str, message: str) -> None:
        self.errors.append((getattr(at, "line", 0), f"{self._place(at)}: {message}"))

    def warn(self, at: str, message: str) -> None:
        self.warnings.append(f"{self._place(at)}: {message}")

    def raise_errors(self) -> None:
        if self.errors:
            raise BadInput(*dict.fromkeys(message for _, message in sorted(self.errors)))


def key_in(mapping: dict[str, Any], name: str) -> str:
    """The key as it was written, so that a message can point at it."""
    return next((key for key in mapping if key == name), name)


def renamed(word: str, text: str) -> str:
    """Other text, which messages still place where the word was written."""
    return word.respelled(text) if isinstance(word, Word) else text


def known(
    data: Any, at: str, valid: tuple[str, ...], report: Report, homes: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """The mapping's valid keys that have a value. `homes` says where keys of other places belong."""
    if not isinstance(data, dict | None):
        report.error(at, "must be a mapping of keys to values")
        return {}
    for key in data or {}:
        if key not in valid:
            report.error(key, unknown_key(key, valid, (homes or {}).get(key)))
    return {key: value for key, value in (data or {}).items() if key in valid and value is not None}


def written_at(data: Any, path: Path) -> str:
    """The nearest thing on the path that the user wrote."""
    found = dotted(path) or "policy"
    for part in path:
        if isinstance(data, dict) and part in data:
            word, data = key_in(data, str(part)), data[part]
        elif isinstance(data, list) and isinstance(part, int):
            data = data[part]
            word = data.get("name", "") if isinstance(data, dict) else data
        else:
            return _extended(found, part)
        found = word if isinstance(word, Word) else found
    return found


def _extended(word: str, missing: str | int) -> str:
    if not isinstance(word, Word):
        return word
    extended = word.respelled(str(missing))
    extended.path = (*(word.path[:-1] if word.path[-1:] == ("name",) else word.path), missing)
    return extended


def documents(data: bytes | str, report: Report, first_line: int = 0) -> list[Any]:
    if len(data) > MOST_BYTES:
        raise BadInput(f"{report.source}: is larger than the limit of 1 MiB")
    text = _without_surrogate_pairs(data if isinstance(data, bytes) else str(data))
    try:
        check_shape(text, report.source, most_values=MOST_VALUES)
        reader = _Reader(report, first_line)
        found = [reader.read(node, ()) for node in yaml.compose_all(text, yaml.CSafeLoader)]
    except yaml.YAMLError as error:
        raise BadInput(describe_yaml_error(error, text, report.source, first_line)) from error
    return [document for document in found if document is not None]


def embedded(text: Word, report: Report) -> list[Any]:
    """The documents in a string value, with the lines of the file around it."""
    return documents(text, report, text.line - (not text.is_block))


def _without_surrogate_pairs(data: bytes | str) -> bytes | str:
    """JSON escapes an emoji as two halves, which is the one part of JSON that YAML refuses."""
    try:
        json.loads(data)
    except (ValueError, RecursionError):
        return data

    def joined(escape: re.Match[str]) -> str:
        if len(escape[0]) == 2:
            return escape[0]
        character = json.loads(f'"{escape[0]}"')
        return f"\\U{ord(character):08x}"

    return _ESCAPE.sub(joined, data.decode(json.detect_encoding(data)) if isinstance(data, bytes) else data)


@dataclass
class _Reader:
    report: Report
    first_line: int

    def read(self, node: yaml.Node, path: Path) -> Any:
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, (*path, index)) for index, item in enumerate(node.value)]
        try:
            if node.tag in _TYPED:
                return yaml.constructor.SafeConstructor().construct_object(node)
        except (ValueError, KeyError, IndexError):
            pass  # as text, it gets its field's own message
        return self._word(node, path)

    def _word(self, node: yaml.Node, path: Path) -> Word:
        word = Word(node.value if isinstance(node, yaml.ScalarNode) else "?")
        word.line, word.path = self.first_line + node.start_mark.line + 1, path
        word.is_block = getattr(node, "style", "") == "|"
        return word

    def _mapping(self, node: yaml.MappingNode, path: Path) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: list[dict[str, Any]] = []
        for key_node, value in node.value:
            key = self._word(key_node, path)
            key.path = (*path, str(key))
            if key_node.tag == _MERGE:
                merged += self._merges(key, value, path)
                continue
            if key in own:
                self.report.error(key, f"is repeated; it is also on line {getattr(key_in(own, key), 'line', 0)}")
            own[key] = self.read(value, key.path)
        for inherited in merged:
            own |= {key: value for key, value in inherited.items() if key not in own}
        return own

    def _merges(self, key: Word, node: yaml.Node, path: Path) -> Iterator[dict[str, Any]]:
        for source in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            if isinstance(source, yaml.MappingNode):
                yield self._mapping(source, path)
            else:
                self.report.error(key, "can merge only mappings")


def mappings(data: Any) -> list[dict[str, Any]]:
    return [item for item in data if isinstance(item, dict)] if isinstance(data, list) else []
