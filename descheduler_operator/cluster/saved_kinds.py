"""Which of our kinds a saved object is. Dumps are of any age, and some name the kind only in the file's name."""

import difflib
import re
from functools import lru_cache
from pathlib import PurePath

from descheduler_operator.cluster.kinds import KINDS

METRICS = ("NodeMetrics", "PodMetrics")
_SERVED_BY_EXTENSIONS = ("Deployment", "ReplicaSet", "DaemonSet")  # until Kubernetes 1.16


def _group(api_version: str) -> str:
    return api_version.rpartition("/")[0]


# By API group and name, the key under which a kind's records are kept. Without a group, the first of that name.
_KEYS: dict[tuple[str | None, str], str] = {
    **{(None, kind.name): key for key, kind in reversed(KINDS.items())},
    **{(_group(kind.api_version), kind.name): key for key, kind in KINDS.items()},
    **{("extensions", name): name for name in _SERVED_BY_EXTENSIONS},
    **{(group, name): name for group in (None, "metrics.k8s.io") for name in METRICS},
}
_BY_FILE_NAME = {kind.plural: kind.name for kind in KINDS.values()}
_BY_FILE_NAME |= {"pvs": "PersistentVolume", "pvcs": "PersistentVolumeClaim"}  # a support bundle's
_NAMES = "|".join(sorted({name for _, name in _KEYS}))
_MENTION = re.compile(rf"""kind["']?\s*:\s*["']?(?:{_NAMES})(?:List)?\b""".encode())


@lru_cache(maxsize=1024)
def key_for(name: str, api_version: str | None) -> str | None:
    """Any version of a kind will do. Another group's kind of the same name is another thing."""
    return _KEYS.get((None if api_version is None else _group(api_version), name))


def is_mentioned_in(data: bytes) -> bool:
    """A quick test, which errs towards yes."""
    return _MENTION.search(data) is not None


def named_by(path: PurePath) -> str | None:
    """As in pods/shop.json, Pods.json or storage-classes.json."""
    folder, file = (_BY_FILE_NAME.get(word.lower().replace("-", "")) for word in (path.parent.name, path.stem))
    return folder or file


@lru_cache(maxsize=256)
def meant_by(written: str, api_version: str | None) -> str | None:
    """The kind that this is a slip for. Other real kinds are in other API groups, or differ more in length."""
    spellings: dict[str, str] = {}
    for (_, name), key in _KEYS.items():
        if key_for(name, api_version):
            plural = KINDS[key].plural if key in KINDS else name
            spellings |= {word.lower(): name for word in (name, plural) if abs(len(word) - len(written)) <= 1}
    close = difflib.get_close_matches(written.lower(), spellings, n=1, cutoff=0.65)
    return spellings[close[0]] if close else None
