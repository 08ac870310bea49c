"""Upstream's command line, where it says something about the policy."""

import shlex
from itertools import pairwise
from typing import Any

from descheduler_operator.cluster.documents import dig
from descheduler_operator.imports.located import Report, mappings, renamed

Flags = dict[str, Any]  # by name, without the dashes; a flag with no value is None
_SWITCHES = ("dry-run", "evict-local-storage-pods")
# Up to v0.23, these flags stood in for fields that the policy left out.
OLD_FLAGS = {
    "node-selector": "nodeSelector",
    "max-pods-to-evict-per-node": "maxNoOfPodsToEvictPerNode",
    "evict-local-storage-pods": "evictLocalStoragePods",
}


def is_on(flags: Flags, name: str) -> bool:
    return name in flags and str(flags[name]).lower() not in ("false", "f", "0")


def in_manifests(documents: list[dict[str, Any]]) -> tuple[dict[str, Any], Flags]:
    """The workload that runs upstream, and its flags. Both are empty if there is none."""
    for document in documents:
        spec = dig(document, "spec", "jobTemplate", "spec") or document.get("spec")
        for container in mappings(dig(spec, "template", "spec", "containers")):
            flags = _parse(_words(container))
            if "policy-config-file" in flags:
                return document, flags
    return {}, {}


def _words(container: dict[str, Any]) -> list[str]:
    words = []
    for key in ("command", "args"):
        for word in container[key] if isinstance(container.get(key), list) else ():
            word = word if isinstance(word, str) else str(word)
            is_script = "--policy-config-file" in word and not word.startswith("-")  # for sh -c
            try:
                words += [renamed(word, part) for part in shlex.split(word)] if is_script else [word]
            except ValueError:
                words += [renamed(word, part) for part in word.split()]
    return words


def _parse(words: list[str]) -> Flags:
    flags: Flags = {}
    for word, following in pairwise([*words, "--"]):
        if word.startswith("--"):
            name, equals, value = word.removeprefix("--").partition("=")
            if equals:
                flags[renamed(word, name)] = renamed(word, value)
            else:
                takes_the_next = name not in _SWITCHES and not following.startswith("--")
                flags[renamed(word, name)] = following if takes_the_next else None
    return flags


def as_fields(flags: Flags, body: dict[str, Any], report: Report, *, has_evictor_fields: bool) -> dict[str, Any]:
    """What the old flags add to a policy. The policy's own field wins, as it did upstream."""
    fields: dict[str, Any] = {}
    for name, value in flags.items():
        if name not in OLD_FLAGS or body.get(OLD_FLAGS[name]) is not None:
            continue
        if name in _SWITCHES:
            value = is_on(flags, name)
        if not value or str(value) == "0":  # a limit of 0 was the flag's default, and meant none
            continue
        if name in _SWITCHES and not has_evictor_fields:
            report.warn(name, f"--{name} is left out; lift PodsWithLocalStorage in DefaultEvictor's podProtections")
        else:
            report.warn(name, f"--{name} is carried over as {OLD_FLAGS[name]}")
            fields[renamed(name, OLD_FLAGS[name])] = value
    return fields
