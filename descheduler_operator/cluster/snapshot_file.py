"""Snapshots as files: a Kubernetes List, as `kubectl get -o json` or `-o yaml` prints it."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec
import yaml

from descheduler_operator.cluster import names
from descheduler_operator.cluster.documents import check_shape, describe_yaml_error
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.kinds import KINDS, Kind, Records, key_of
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.usage import NodeMetrics, PodMetrics, Readings, Usage

FORMAT_VERSION = 1
_MOST_ALIAS_GROWTH = 1_000_000


class Capture(msgspec.Struct):
    """What `snapshot` adds to the List: when it was taken, and the measured load."""

    version: int
    time: float
    kinds: list[str]  # those that were listed, even if there were none
    usage: Usage


def dump_item(kind: Kind, raw: bytes | msgspec.Raw) -> msgspec.Raw:
    """The object with only the fields that we read."""
    try:
        fields = msgspec.to_builtins(kind.decode(raw))
    except ValueError:
        # Only its name is safe to keep. A spec of the wrong type makes it unreadable in a replay too.
        metadata = msgspec.json.decode(raw)["metadata"]
        fields = {"metadata": {key: metadata.get(key, "") for key in ("name", "namespace", "uid")} | {"labels": []}}
    return msgspec.Raw(msgspec.json.encode({"apiVersion": kind.api_version, "kind": kind.name, **fields}))


def dump(items: list[msgspec.Raw], kinds: list[str], usage: Usage, now: float) -> bytes:
    capture = Capture(FORMAT_VERSION, now, kinds, usage)
    return msgspec.json.encode({"apiVersion": "v1", "kind": "List", names.GROUP: capture, "items": items})


def load(data: bytes, source: str) -> tuple[Snapshot, float | None]:
    """The snapshot, and when it was taken if it says."""
    try:
        documents = _documents(data, source)
        capture = next((d[names.GROUP] for d in documents if isinstance(d, dict) and names.GROUP in d), None)
        items = list(_items(documents))
        if capture is None:
            return Snapshot(_records(items, {}), _usage(items)), None
        if msgspec.convert(capture, dict).get("version") != FORMAT_VERSION:
            raise ValueError("it was written by a newer release")
        taken = msgspec.convert(capture, Capture)
        return Snapshot(_records(items, {kind: {} for kind in taken.kinds}), taken.usage), taken.time
    except yaml.YAMLError as error:
        raise BadInput(describe_yaml_error(error, data, source)) from error
    except (ValueError, TypeError, RecursionError) as error:
        raise BadInput(f"{source}: not a snapshot: {error}") from error


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None} if None in fields.values() else fields


def _documents(data: bytes, source: str) -> list[Any]:
    try:
        # YAML would read JSON too, but a hundred times slower.
        return [json.loads(data, object_hook=_without_nulls)]
    except ValueError:
        check_shape(data, source, most_values=len(data) + _MOST_ALIAS_GROWTH)
        found = [document for document in yaml.load_all(data, yaml.CSafeLoader) if document is not None]
        return list(json.loads(msgspec.json.encode(found), object_hook=_without_nulls))


def _items(documents: list[Any], kind: str | None = None) -> Iterator[dict[str, Any]]:
    for document in documents:
        if not isinstance(document, dict) or not isinstance(document.get("kind", kind), str):
            raise ValueError("expected objects with a kind, as `kubectl get nodes,pods -A -o json` prints")
        if "items" in document:
            yield from _items(document["items"], document.get("kind", "").removesuffix("List") or None)
        else:
            yield {"kind": kind} | document


def _records(items: list[dict[str, Any]], records: Records) -> Records:
    for item in items:
        kind = KINDS.get(item["kind"])
        if kind and item.get("apiVersion", kind.api_version) == kind.api_version:
            key, record = kind.read(msgspec.json.encode(item))
            records.setdefault(kind.name, {})[key] = record
    if "Node" not in records:
        raise ValueError("it holds no nodes; take it with `snapshot`, or `kubectl get nodes,pods -A -o json`")
    return records


def _usage(items: list[dict[str, Any]]) -> Usage:
    nodes = [msgspec.convert(item, NodeMetrics) for item in items if item["kind"] == "NodeMetrics"]
    pods = [msgspec.convert(item, PodMetrics) for item in items if item["kind"] == "PodMetrics"]
    readings = Readings(
        nodes={node.metadata.name: (node.sample(),) for node in nodes},
        pods={key_of(pod.metadata): pod.total() for pod in pods},
        error="" if nodes else "the snapshot holds no NodeMetrics",
    )
    return Usage(kubernetes=readings)
