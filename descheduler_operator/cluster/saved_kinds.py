"""Which of our kinds a saved object is. Dumps are of any age, and some name the kind only in the file's name."""

import difflib
import re
import unicodedata
from functools import lru_cache
from pathlib import PurePath

from descheduler_operator.cluster.kinds import KINDS

METRICS = ("NodeMetrics", "PodMetrics")
_SERVED_BY_EXTENSIONS = ("Deployment", "ReplicaSet", "DaemonSet")  # until Kubernetes 1.16


def _group(api_version: str) -> str:
    return api_version.rpartition("/")[0]


# By API group and name, the key under which a kind's records are kept. Without a group, the first of that name.
_KEYS: dict[tuple[str | None, str], str] = {
    **{(None, kind.served_as): key for key, kind in reversed(KINDS.items())},
    **{(_group(kind.api_version), kind.served_as): key for key, kind in KINDS.items()},
    **{("extensions", name): name for name in _SERVED_BY_EXTENSIONS},
    **{(group, name): name for group in (None, "metrics.k8s.io") for name in METRICS},
}
_BY_FILE_NAME = {kind.plural: kind.name for kind in KINDS.values() if not kind.optional}
_BY_FILE_NAME |= {"pvs": "PersistentVolume", "pvcs": "PersistentVolumeClaim"}  # a support bundle's
_NAMES = "|".join(sorted({name for (_, name), key in _KEYS.items() if key in METRICS or not KINDS[key].only}))
_MENTION = re.compile(rf"""kind["']?\s*:\s*["']?(?:{_NAMES})(?:List)?\b""".encode())
_SOLE_OBJECTS = [kind.only[1].encode() for kind in KINDS.values() if kind.only]


@lru_cache(maxsize=1024)
def key_for(name: str, api_version: str | None) -> str | None:
    """The built-in kinds kept the fields that we read from version to version. The newer and add-on ones did not."""
    key = _KEYS.get((None if api_version is None else _group(api_version), name))
    kind = KINDS.get(key or "")
    if kind and kind.optional and api_version not in (None, kind.api_version, *kind.older_versions):
        return None
    return key


def is_mentioned_in(data: bytes) -> bool:
    """A quick test, which errs towards yes."""
    return _MENTION.search(data) is not None or any(name in data for name in _SOLE_OBJECTS)


def named_by(path: PurePath) -> str | None:
    """As in pods/shop.json, Pods.json or storage-classes.json."""
    folder, file = (_BY_FILE_NAME.get(word.lower().replace("-", "")) for word in (path.parent.name, path.stem))
    return folder or file


@lru_cache(maxsize=256)
def meant_by(written: str, api_version: str | None) -> str | None:
    """The kind that this is a slip for. Other real kinds are in other API groups, or differ more in length."""
    if (None, written) in _KEYS:
        return None
    spellings: dict[str, str] = {}
    for (_, name), key in _KEYS.items():
        if key_for(name, api_version) == key:
            plural = KINDS[key].plural if key in KINDS else name
            spellings |= {word.lower(): name for word in (name, plural) if abs(len(word) - len(written)) <= 1}
    close = difflib.get_close_matches(unicodedata.normalize("NFKC", written).lower(), spellings, n=1, cutoff=0.65)
    return spellings[close[0]] if close else None
