"""The objects in a file of kubectl's output: one list or several, in JSON or YAML. Each stays undecoded JSON."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any

import msgspec
import yaml

from descheduler_operator.cluster import nesting
from descheduler_operator.cluster.documents import check_shape, describe_yaml_error
from descheduler_operator.cluster.errors import BadInput

_MOST_ALIAS_GROWTH = 1_000_000
_REMEMBERED_SCALARS = 4096
_NOT_TEXT = frozenset(f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float"))
_JSON_START = re.compile(rb'\s*(\[|\{\s*("|\}|$))')
# gzip, zip, xz, bzip2, zstd and tar
_PACKED = re.compile(rb"\x1f\x8b|PK\x03\x04|\xfd7zXZ|BZh\d|\x28\xb5\x2f\xfd|.{257}ustar[\0 ][0 ]", re.DOTALL)
_START_OF_A_LOG = re.compile(rb"\n==== START (logs for [^\r\n]+ ====)")
_END_OF_A_DUMP = re.compile(rb"\nCluster info dumped to standard output\s*$")  # an older kubectl's


def as_text(data: bytes, source: str) -> bytes:
    """In UTF-8."""
    if _PACKED.match(data):
        raise BadInput(f"{source}: this is an archive or a compressed file; unpack it, and give what comes out")
    encoding = json.detect_encoding(data)
    return data if encoding == "utf-8" else data.decode(encoding, "replace").encode()


def documents(text: bytes, source: str) -> list[msgspec.Raw]:
    """`kubectl get ... >> file` puts nothing between one document and the next."""
    text = b"".join(_without_logs(text, source))
    try:
        is_json = _JSON_START.match(text) and b"\n---" not in text
        return _split(text if is_json else _Yaml(text, source).as_json())
    except msgspec.DecodeError as error:
        raise BadInput(f"{source}: not valid JSON: {error}") from error
    except yaml.YAMLError as error:
        raise BadInput(describe_yaml_error(error, text, source)) from error


def _split(text: bytes | bytearray) -> list[msgspec.Raw]:
    decoder = msgspec.json.Decoder(msgspec.Raw)
    try:
        return decoder.decode_lines(text)
    except RecursionError:
        return decoder.decode_lines(nesting.without_the_depths(bytes(text)))


def _without_logs(text: bytes, source: str) -> Iterator[bytes]:
    """`kubectl cluster-info dump` prints each container's log between the lists. Lines keep their numbers."""
    done = 0
    while start := _START_OF_A_LOG.search(text, done):
        last_line = b"==== END " + start[1]
        if (end := text.find(last_line, start.end())) < 0:
            raise BadInput(f"{source}: it is cut short, in the {start[1].decode(errors='replace').strip(' =')}")
        yield text[done : start.start()] + b"\n" * text.count(b"\n", start.start(), end)
        done = end + len(last_line)
    yield _END_OF_A_DUMP.sub(b"", text[done:]) if done else text


class _Yaml:
    """Writes YAML out as JSON, an item at a time. The library's loader takes fifty times the size of the file."""

    def __init__(self, data: bytes, source: str) -> None:
        self._loader = yaml.CSafeLoader(data)
        self._next: Callable[[], Any] = self._loader.get_event
        self._scalar = lru_cache(_REMEMBERED_SCALARS)(self._read_scalar)
        self._anchors: dict[str, Any] = {}
        # kubectl writes no aliases, and this takes a pass over the whole file.
        self._guard_aliases = cache(lambda: check_shape(data, source, most_values=len(data) + _MOST_ALIAS_GROWTH))
        self._json = bytearray()

    def as_json(self) -> bytearray:
        self._next()
        for _ in self._until(yaml.StreamEndEvent):
            if isinstance(event := self._next(), yaml.MappingStartEvent):
                self._write_documents()
            elif (other := self._value(event)) is not None:
                self._write(other, b"\n")
            self._next()
        return self._json

    def _write_documents(self) -> None:
        """Where a key comes again, the next document has begun."""
        keys: set[str] = set()
        self._json += b"{"
        for event in self._until(yaml.MappingEndEvent):
            if (key := str(self._value(event))) in keys:
                keys.clear()
                self._close(b"}\n{")
            keys.add(key)
            self._write(key, b":")
            if isinstance(event := self._next(), yaml.SequenceStartEvent) and not event.anchor:
                self._json += b"["
                for item in self._until(yaml.SequenceEndEvent):
                    self._write(self._value(item), b",")
                self._close(b"],")
            else:
                self._write(self._value(event), b",")
        self._close(b"}\n")

    def _write(self, value: Any, after: bytes) -> None:
        self._json += msgspec.json.encode(value) + after

    def _close(self, bracket: bytes) -> None:
        if self._json.endswith(b","):
            self._json.pop()
        self._json += bracket

    def _until(self, end: type[yaml.Event]) -> Iterator[Any]:
        while type(event := self._next()) is not end:
            yield event

    def _value(self, event: Any) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event.value, event.tag, event.implicit)
        elif isinstance(event, yaml.MappingStartEvent):
            value = {self._value(key): self._value(self._next()) for key in self._until(yaml.MappingEndEvent)}
            merged = value.pop("<<", [])
            for base in merged if isinstance(merged, list) else [merged]:
                value = base | value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(entry) for entry in self._until(yaml.SequenceEndEvent)]
        else:
            self._guard_aliases()
            if event.anchor not in self._anchors:
                raise yaml.MarkedYAMLError(problem=f"unknown alias {event.anchor}", problem_mark=event.start_mark)
            return self._anchors[event.anchor]
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _read_scalar(self, text: str, tag: str | None, implicit: Any) -> Any:
        tag = tag or self._loader.resolve(yaml.ScalarNode, text, implicit)  # type: ignore[no-untyped-call]
        if tag not in _NOT_TEXT:
            return text
        try:
            return self._loader.construct_document(yaml.ScalarNode(tag, text))
        except LookupError:
            raise ValueError(f"{text[:40]!r} is not a {tag}") from None
