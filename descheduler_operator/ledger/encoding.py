"""The history as it is stored.

Format 1 only ever gains fields, so that a release which is rolled back can read what its successor wrote.
"""

import base64
import gzip
from typing import Any

import msgspec
import numpy as np

from descheduler_operator.ledger.goals import read_goal
from descheduler_operator.ledger.history import Attempt, ByEviction, ByMigration, ByRollout, BySurge, History, Means

VERSION = "1"
_LONGEST_WAIT_SECONDS = 86400  # earlier releases let a pod's grace period set any deadline


class _Stored(msgspec.Struct):
    attempts: list[dict[str, Any]] = []
    # At 5,000 nodes each open attempt can have thousands of nodes that would be no gain. So their names are written
    # once, here, and an attempt has one bit for each.
    nodes: list[str] = []


def encode(history: History) -> bytes:
    nodes = sorted(frozenset[str]().union(*(attempt.no_gain_on for attempt in history.attempts)))
    attempts = [_written(attempt, nodes) for attempt in history.attempts]
    stored = msgspec.structs.asdict(history) | {"attempts": attempts, "nodes": nodes}
    return gzip.compress(msgspec.json.encode(stored), compresslevel=4, mtime=0)


def decode(data: bytes) -> History:
    """Raises ValueError, OSError or EOFError for data that is no history."""
    fields = msgspec.json.decode(gzip.decompress(data), type=dict)
    stored = msgspec.convert(fields, _Stored)
    history = msgspec.convert(fields | {"attempts": []}, History)
    accounts = {
        name: msgspec.structs.replace(account, goals=list(map(read_goal, fields["accounts"][name].get("goals", ()))))
        for name, account in history.accounts.items()
    }
    attempts = tuple(_read(entry, stored.nodes) for entry in stored.attempts)
    return msgspec.structs.replace(history, accounts=accounts, attempts=attempts)


def _written(attempt: Attempt, nodes: list[str]) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(msgspec.structs.replace(attempt, no_gain_on=frozenset()))
    fields.pop("means", None)
    if attempt.no_gain_on:
        bits = np.packbits([node in attempt.no_gain_on for node in nodes])
        fields["no_gain_bits"] = base64.b64encode(bits.tobytes()).decode()
    match attempt.means:
        case BySurge():
            fields["handover"] = msgspec.to_builtins(attempt.means)
        case ByRollout(annotation_before):
            fields |= {"surge": True, "annotation_before": annotation_before}
        case ByMigration(seen_in_progress):
            fields |= {"background": True, "seen_in_progress": seen_in_progress}
    return fields


def _read(fields: dict[str, Any], nodes: list[str]) -> Attempt:
    means: Means = ByEviction()
    if "handover" in fields:
        means = msgspec.convert(fields["handover"], BySurge)
    elif fields.get("surge"):
        means = ByRollout(fields.get("annotation_before"))
    elif fields.get("background"):
        means = ByMigration(bool(fields.get("seen_in_progress")))
    bits = np.unpackbits(np.frombuffer(base64.b64decode(fields.get("no_gain_bits", "")), np.uint8))
    no_gain_on = frozenset(node for node, bit in zip(nodes, bits.tolist(), strict=False) if bit)
    attempt = msgspec.convert(fields, Attempt)
    terms = msgspec.structs.replace(attempt.terms, place_within=min(attempt.terms.place_within, _LONGEST_WAIT_SECONDS))
    return msgspec.structs.replace(attempt, means=means, no_gain_on=no_gain_on, terms=terms)
