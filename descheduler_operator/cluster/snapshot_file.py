"""Snapshots as files: Kubernetes Lists, as `kubectl get -o json` or `-o yaml` prints them."""

import difflib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import msgspec

from descheduler_operator.cluster import lists, names
from descheduler_operator.cluster.documents import dig
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.kinds import KINDS, Kind, Records, Unreadable, key_of
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.usage import NodeMetrics, PodMetrics, Readings, Sample, Usage

FORMAT_VERSION = 1
_DOCUMENT = msgspec.json.Decoder(lists.Document)
_API_VERSIONS = {name: kind.api_version for name, kind in KINDS.items()}
_API_VERSIONS |= dict.fromkeys(("NodeMetrics", "PodMetrics"), "metrics.k8s.io/v1beta1")


class Capture(msgspec.Struct, omit_defaults=True):
    """What `snapshot` adds to the List: when it was taken, the measured load and the server's version."""

    version: int
    time: float
    kinds: list[str]  # those that were listed, even if there were none
    usage: Usage
    minor: int | None = None  # 34 for Kubernetes 1.34


def dump_item(kind: Kind, raw: bytes | msgspec.Raw) -> msgspec.Raw:
    """The object with only the fields that we read."""
    try:
        fields = msgspec.to_builtins(kind.decode(raw))
    except ValueError:
        # Only its name is safe to keep. A spec of the wrong type makes it unreadable in a replay too.
        metadata = msgspec.json.decode(raw)["metadata"]
        fields = {"metadata": {key: metadata.get(key, "") for key in ("name", "namespace", "uid")} | {"labels": []}}
    return msgspec.Raw(msgspec.json.encode({"apiVersion": kind.api_version, "kind": kind.name, **fields}))


def dump(items: list[msgspec.Raw], kinds: list[str], usage: Usage, now: float, minor: int | None = None) -> bytes:
    capture = Capture(FORMAT_VERSION, now, kinds, usage, minor)
    return msgspec.json.encode({"apiVersion": "v1", "kind": "List", names.GROUP: capture, "items": items})


def load(data: bytes, source: str) -> tuple[Snapshot, float | None]:
    """The snapshot, and when it was taken if it says."""
    contents = _Contents()
    try:
        contents.add_all(lists.documents(data, source), "document")
        if "Node" not in contents.records:
            raise ValueError("it holds no nodes; take it with `snapshot`, or `kubectl get nodes,pods -A -o json`")
    except (ValueError, TypeError, RecursionError) as error:
        raise BadInput(f"{source}: not a snapshot: {error}") from error
    if capture := contents.capture:
        return Snapshot(contents.records, capture.usage, capture.minor), capture.time
    error_of_load = "" if contents.node_load else "the snapshot holds no NodeMetrics"
    readings = Readings(nodes=contents.node_load, pods=contents.pod_load, error=error_of_load)
    return Snapshot(contents.records, Usage(kubernetes=readings)), None


class _Contents:
    def __init__(self) -> None:
        self.records: Records = {}
        self.capture: Capture | None = None
        self.node_load: dict[str, tuple[Sample, ...]] = {}
        self.pod_load: dict[str, dict[str, float]] = {}

    def add_all(self, entries: Iterable[msgspec.Raw], noun: str, listed_kind: str | None = None) -> None:
        """The API's own lists name their items' kind only once, as in PodList."""
        for number, raw in enumerate(entries, 1):
            try:
                self._add(raw, listed_kind)
            except ValueError as error:
                raise ValueError(f"{noun} {number}{_name_of(raw)}: {error}") from error

    def _add(self, raw: msgspec.Raw, listed_kind: str | None) -> None:
        document = _DOCUMENT.decode(raw)
        name = document.kind or listed_kind
        if name is None:
            raise ValueError("it has no kind; either it is cut short, or it is not what `kubectl get -o json` prints")
        if document.capture and not self.capture:
            self._take_capture(document.capture)
        if document.items is not msgspec.UNSET:
            self.add_all(document.items or (), "item", name.removesuffix("List") or None)
        elif (kind := KINDS.get(name)) and document.api_version in (None, kind.api_version):
            key, record = _read(kind, raw)
            self.records.setdefault(name, {})[key] = record
        elif name == "NodeMetrics":
            node = msgspec.json.decode(_without_nulls(raw), type=NodeMetrics)
            self.node_load[node.metadata.name] = (node.sample(),)
        elif name == "PodMetrics":
            pod = msgspec.json.decode(_without_nulls(raw), type=PodMetrics)
            self.pod_load[key_of(pod.metadata)] = pod.total()
        elif meant := _meant_by(name, document.api_version):
            raise ValueError(f"its kind is mistyped; write {meant}")

    def _take_capture(self, raw: msgspec.Raw) -> None:
        if msgspec.json.decode(raw, type=dict[str, msgspec.Raw]).get("version") != msgspec.Raw(str(FORMAT_VERSION)):
            raise ValueError("it was written by a newer release")
        self.capture = msgspec.json.decode(raw, type=Capture)
        for name in self.capture.kinds:
            self.records.setdefault(name, {})


@lru_cache(maxsize=256)
def _meant_by(written: str, api_version: str | None) -> str | None:
    """The kind that this is a slip for. Other real kinds are in other API groups, or differ more in length."""
    spellings: dict[str, str] = {}
    for name, version in _API_VERSIONS.items():
        if api_version in (None, version):
            plural = KINDS[name].plural if name in KINDS else name
            spellings |= {word.lower(): name for word in (name, plural) if abs(len(word) - len(written)) <= 1}
    close = difflib.get_close_matches(written.lower(), spellings, n=1, cutoff=0.65)
    return spellings[close[0]] if close else None


def _read(kind: Kind, raw: msgspec.Raw) -> tuple[str, Any]:
    """A null means that the field is absent. Few objects have one where it matters, so only those pay for that."""
    try:
        key, record = kind.read(raw)
    except ValueError:
        return kind.read(_without_nulls(raw))
    failed = record.unreadable if isinstance(record, Pod) else isinstance(record, Unreadable)
    return kind.read(_without_nulls(raw)) if failed else (key, record)


def _without_nulls(raw: msgspec.Raw) -> bytes:
    def pruned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: pruned(entry) for key, entry in value.items() if entry is not None}
        return list(map(pruned, value)) if isinstance(value, list) else value

    return msgspec.json.encode(pruned(msgspec.json.decode(raw)))


def _name_of(raw: msgspec.Raw) -> str:
    """Such as " (Pod shop/web-1)", from whatever can be read."""
    try:
        fields = msgspec.json.decode(raw, type=dict[str, msgspec.Raw])
        kind, metadata = (msgspec.json.decode(fields.get(key, b"null")) for key in ("kind", "metadata"))
    except ValueError:
        return ""
    key = "/".join(str(part) for part in (dig(metadata, "namespace"), dig(metadata, "name")) if part)
    words = " ".join(str(word)[:320] for word in (kind, key) if word)
    return f" ({words})" if words else ""
