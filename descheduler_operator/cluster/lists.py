"""The objects in a file of kubectl's output: one list or several, in JSON or YAML. Each stays undecoded JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
import yaml
from yaml.composer import Composer
from yaml.constructor import SafeConstructor
from yaml.cyaml import CParser  # type: ignore[attr-defined]
from yaml.resolver import Resolver

from descheduler_operator.cluster import names
from descheduler_operator.cluster.documents import check_shape, describe_yaml_error
from descheduler_operator.cluster.errors import BadInput

_MOST_ALIAS_GROWTH = 1_000_000
_JSON_START = re.compile(rb'\s*(\[|\{\s*("|\}|$))')


class Document(msgspec.Struct, rename="camel", gc=False):
    """A list, or what says which kind an object is."""

    kind: str | None = None
    api_version: str | None = None
    items: list[msgspec.Raw] | msgspec.UnsetType | None = msgspec.UNSET
    capture: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name=names.GROUP)


def documents(data: bytes, source: str) -> list[msgspec.Raw]:
    """`kubectl get ... >> file` puts nothing between one document and the next."""
    try:
        if (encoding := json.detect_encoding(data)) != "utf-8":
            data = data.decode(encoding).encode()
        if _JSON_START.match(data) and b"\n---" not in data:
            return msgspec.json.Decoder(msgspec.Raw).decode_lines(data)
        check_shape(data, source, most_values=len(data) + _MOST_ALIAS_GROWTH)
        return list(_YamlReader(data).documents())
    except msgspec.DecodeError as error:
        raise BadInput(f"{source}: not valid JSON: {error}") from error
    except yaml.YAMLError as error:
        raise BadInput(describe_yaml_error(error, data, source)) from error


class _YamlReader(CParser, Composer, SafeConstructor, Resolver):
    """Turns a list into JSON an item at a time. Built whole, it would take fifty times the size of its file."""

    def __init__(self, data: bytes) -> None:
        CParser.__init__(self, data)
        for part in (Composer, SafeConstructor, Resolver):
            part.__init__(self)

    def documents(self) -> Iterator[msgspec.Raw]:
        self.get_event()
        while isinstance(self.get_event(), yaml.DocumentStartEvent):
            self.anchors = {}
            if self.check_event(yaml.MappingStartEvent):
                yield from map(_as_json, self._mappings())
            elif (other := self._value()) is not None:
                yield _as_json(other)
            self.get_event()

    def _mappings(self) -> Iterator[dict[str, Any]]:
        """Where a key comes again, the next document has begun."""
        fields: dict[str, Any] = {}
        self.get_event()
        while not self.check_event(yaml.MappingEndEvent):
            if (key := str(self._value())) in fields:
                yield fields
                fields = {}
            is_list = key == "items" and self.check_event(yaml.SequenceStartEvent)
            fields[key] = list(self._items()) if is_list else self._value()
        self.get_event()
        yield fields

    def _items(self) -> Iterator[msgspec.Raw]:
        self.get_event()
        while not self.check_event(yaml.SequenceEndEvent):
            yield _as_json(self._value())
        self.get_event()

    def _value(self) -> Any:
        return self.construct_document(self.compose_node(None, 0))


def _as_json(value: Any) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(value))
