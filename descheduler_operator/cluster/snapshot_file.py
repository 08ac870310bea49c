"""Snapshots as files: Kubernetes objects as kubectl prints them, or the folder that a dump leaves."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import Any, NamedTuple

import msgspec

from descheduler_operator.cluster import lists, names, saved_kinds, wire
from descheduler_operator.cluster.documents import dig
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.cluster.kinds import KINDS, Kind, Records, Unreadable, key_of
from descheduler_operator.cluster.objects import Budget
from descheduler_operator.cluster.records import Pod
from descheduler_operator.cluster.snapshot import Snapshot
from descheduler_operator.cluster.usage import NodeMetrics, PodMetrics, Readings, Sample, Usage

FORMAT_VERSION = 1


class _Document(msgspec.Struct, rename="camel", gc=False):
    """A list, or what says which kind an object is."""

    kind: str | None = None
    api_version: str | None = None
    items: list[msgspec.Raw] | msgspec.UnsetType | None = msgspec.UNSET
    metadata: msgspec.Raw = msgspec.Raw()
    status: msgspec.Raw = msgspec.Raw()
    capture: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name=names.GROUP)


class _Versioned(msgspec.Struct, rename="camel", gc=False):
    resource_version: Any = None


_DOCUMENT, _VERSIONED = msgspec.json.Decoder(_Document), msgspec.json.Decoder(_Versioned)
_EMPTY = wire.LabelSelector()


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
    return msgspec.Raw(msgspec.json.encode({"apiVersion": kind.api_version, "kind": kind.served_as, **fields}))


def dump(items: list[msgspec.Raw], kinds: list[str], usage: Usage, now: float, minor: int | None = None) -> bytes:
    capture = Capture(FORMAT_VERSION, now, kinds, usage, minor)
    return msgspec.json.encode({"apiVersion": "v1", "kind": "List", names.GROUP: capture, "items": items})


def load(data: bytes, source: str) -> tuple[Snapshot, float | None]:
    """The snapshot, and when it was taken if it says."""
    contents = _Contents(is_a_folder=False)
    contents.add_file(data, source)
    return contents.finish(source, "take it with `snapshot`, or `kubectl get nodes,pods -A -o json`")


def load_folder(
    files: Iterable[tuple[str, bytes]], source: str, warn: Callable[[str], None]
) -> tuple[Snapshot, float | None]:
    """Most of a dump's files are about other things. Only one that is named for a kind of ours has to be sound."""
    contents = _Contents(is_a_folder=True)
    for name, data in files:
        try:
            contents.add_file(data, name)
        except BadInput as error:
            if saved_kinds.named_by(PurePath(name)):
                raise
            warn(f"passed over {error}")
    return contents.finish(source, "its JSON and YAML files are read, so unpack any archive in it")


class _Type(NamedTuple):
    """What an object is, unless it says otherwise. The API's own lists say it only once, as in PodList."""

    kind: str | None = None
    api_version: str | None = None


class _Contents:
    def __init__(self, *, is_a_folder: bool) -> None:
        self._is_a_folder = is_a_folder
        self.records: Records = {}
        self.capture: Capture | None = None
        self.node_load: dict[str, tuple[Sample, ...]] = {}
        self.pod_load: dict[str, dict[str, float]] = {}
        self._versions: dict[str, dict[str, int]] = defaultdict(dict)  # by kind and key

    def add_file(self, data: bytes, source: str) -> None:
        text, named = lists.as_text(data, source), saved_kinds.named_by(PurePath(source))
        if self._is_a_folder and not (named or saved_kinds.is_mentioned_in(text)):
            return
        try:
            self._add_all(lists.documents(text, source), "document", _Type(), named)
        except (ValueError, TypeError, RecursionError) as error:
            raise BadInput(f"{source}: not a snapshot: {error}") from error

    def finish(self, source: str, remedy: str) -> tuple[Snapshot, float | None]:
        if not (self.records.get("Node") or self.capture):
            raise BadInput(f"{source}: not a snapshot: it holds no nodes; {remedy}")
        if capture := self.capture:
            return Snapshot(self.records, capture.usage, capture.minor), capture.time
        error_of_load = "" if self.node_load else "the snapshot holds no NodeMetrics"
        readings = Readings(nodes=self.node_load, pods=self.pod_load, error=error_of_load)
        return Snapshot(self.records, Usage(kubernetes=readings)), None

    def _add_all(self, entries: Iterable[msgspec.Raw], noun: str, listed: _Type, named: str | None = None) -> None:
        for number, raw in enumerate(entries, 1):
            try:
                self._add(raw, listed, named)
            except ValueError as error:
                raise ValueError(f"{noun} {number}{_name_of(raw)}: {error}") from error

    def _add(self, raw: msgspec.Raw, listed: _Type, named: str | None) -> None:
        """`named` is the kind that the file is named for, which stands in where a whole list names none."""
        opening = bytes(memoryview(raw)[:1])
        if opening == b"[":
            self._add_all(msgspec.json.decode(raw, type=list[msgspec.Raw]), "item", _Type(named))
            return
        if opening != b"{" and self._is_a_folder:
            return
        document = _DOCUMENT.decode(raw)
        name, api_version = document.kind or listed.kind, document.api_version or listed.api_version
        if document.capture and not self.capture:
            self._take_capture(document.capture)
        if document.items is not msgspec.UNSET and (name or (named and self._is_a_folder)):
            self._add_list(document.items or (), _Type(name.removesuffix("List") if name else named, api_version))
        elif self._is_a_folder and not (name and document.metadata):
            return
        elif name is None:
            raise ValueError("it has no kind; either it is cut short, or it is not what `kubectl get -o json` prints")
        elif key := saved_kinds.key_for(name, api_version):
            self._add_object(key, raw, document, api_version)
        elif not self._is_a_folder and (meant := saved_kinds.meant_by(name, api_version)):
            raise ValueError(f"its kind is mistyped; write {meant}")

    def _add_list(self, items: Iterable[msgspec.Raw], listed: _Type) -> None:
        if listed.kind and (key := saved_kinds.key_for(listed.kind, listed.api_version)) in KINDS:
            self.records.setdefault(key, {})  # it was listed, even if there were none
        self._add_all(items, "item", listed if listed.kind else _Type())

    def _add_object(self, kind: str, raw: msgspec.Raw, document: _Document, api_version: str | None) -> None:
        if kind == "NodeMetrics":
            node = msgspec.json.decode(_without_nulls(raw), type=NodeMetrics)
            self.node_load[node.metadata.name] = (node.sample(),)
            return
        if kind == "PodMetrics":
            pod = msgspec.json.decode(_without_nulls(raw), type=PodMetrics)
            self.pod_load[key_of(pod.metadata)] = pod.total()
            return
        key, record = _read(KINDS[kind], raw)
        if (only := KINDS[kind].only) and key != "/".join(only):
            return
        if isinstance(record, Budget) and api_version == "policy/v1beta1" and record.spec.selector == _EMPTY:
            record.spec.selector = None  # there it selected no pod, and in policy/v1 it selects all
        version = _resource_version(document.metadata)
        if isinstance(record, Pod) and self._is_a_folder and not (version or document.status or record.node):
            return  # a manifest, such as a static pod's
        if version >= self._versions[kind].get(key, 0):  # of two copies, the newer counts
            self._versions[kind][key], self.records.setdefault(kind, {})[key] = version, record

    def _take_capture(self, raw: msgspec.Raw) -> None:
        if msgspec.json.decode(raw, type=dict[str, msgspec.Raw]).get("version") != msgspec.Raw(str(FORMAT_VERSION)):
            raise ValueError("it was written by a newer release")
        self.capture = msgspec.json.decode(raw, type=Capture)
        for name in self.capture.kinds:
            self.records.setdefault(name, {})


def _resource_version(metadata: msgspec.Raw) -> int:
    written = str(_VERSIONED.decode(metadata).resource_version)
    return int(written) if written.isdecimal() else 0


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
