"""Reads a policy from a file in any of the forms that people have."""

import json
import re
from dataclasses import dataclass
from typing import Any

from descheduler_operator.cluster import names
from descheduler_operator.cluster.documents import dig
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.imports import helm, timing, upstream
from descheduler_operator.imports.located import Report, Word, documents, key_in, mappings, written_at
from descheduler_operator.policy.arguments import Arguments
from descheduler_operator.policy.faults import check, unknown_key
from descheduler_operator.policy.manifests import RESOURCE_KEYS
from descheduler_operator.policy.profiles import POINTS
from descheduler_operator.policy.spec import Spec
from descheduler_operator.policy.unmatchable import unmatchable

_NAME = re.compile(r"(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_NAME_FORM = "must be lower-case letters, digits, dashes and dots"
_METADATA_KEYS = (
    "name", "namespace", "labels", "annotations", "uid", "resourceVersion", "generation", "creationTimestamp",
    "managedFields", "finalizers", "ownerReferences", "generateName", "deletionTimestamp", "deletionGracePeriodSeconds",
)  # fmt: skip


@dataclass(frozen=True)
class Loaded:
    name: str
    spec: Spec
    written: dict[str, Any]  # the spec without our defaults
    warnings: list[str]
    from_upstream: bool


def load(data: bytes, source: str) -> Loaded:
    """The file's only policy."""
    found = load_all(data, source)
    if len(found) > 1:
        raise BadInput(f"{source}: holds {len(found)} policies; give one at a time")
    return found[0]


def load_all(data: bytes, source: str) -> list[Loaded]:
    """Raises BadInput with every error that the file has."""
    report = Report(source)
    top = mappings(documents(data, report))
    top = [item for document in top for item in mappings(document.get("items")) or [document]]
    found = [_load(policy, top, Report(source, report.errors)) for policy in _policies(top, report)]
    report.raise_errors()
    return [loaded for loaded in found if loaded]


def _load(policy: dict[str, Any], top: list[dict[str, Any]], report: Report) -> Loaded | None:
    body = _our_spec(policy, report) if _is_ours(policy) else _their_spec(policy, top, report)
    written = json.loads(json.dumps(body))
    spec, faults = check(written)
    for fault in faults:
        report.error(written_at(body, fault.path), fault.message)
    if spec is None:
        return None
    _warn_of_the_unused(spec, body, report)
    return Loaded(_name(policy), spec, written, report.warnings, not _is_ours(policy))


def _name(policy: dict[str, Any]) -> str:
    return str(dig(policy, "metadata", "name") or "default")


def _is_ours(document: dict[str, Any]) -> bool:
    return str(document.get("apiVersion")).startswith(names.GROUP)


def _is_policy(document: dict[str, Any]) -> bool:
    declared = document.get("kind") == names.KIND or str(document.get("apiVersion")).startswith("descheduler")
    return declared or "profiles" in document or "strategies" in document


def _is_values(document: dict[str, Any]) -> bool:
    known = {key.lower() for key in (*helm.KEYS, "kind", "image", "leaderElection")}
    return "apiVersion" not in document and any(key.lower() in known for key in document)


def _policies(top: list[dict[str, Any]], report: Report) -> list[dict[str, Any]]:
    found = [document for document in top if _is_policy(document) or _is_values(document)]
    found += [document["descheduler"] for document in top if dig(document, "descheduler", "deschedulerPolicy")]
    for document in top:
        entries = document.get("data") if document.get("kind") == "ConfigMap" else None
        for key, text in entries.items() if isinstance(entries, dict) else ():
            if isinstance(text, Word) and (key == "policy.yaml" or re.search(r"descheduler/v1alpha[12]", text)):
                found += filter(_is_policy, mappings(documents(text, report, text.line - (not text.is_block))))
    # Upstream's policies have no names, and take their timing from the rest of the file.
    if len(found) > 1 and not all(map(_is_ours, found)):
        raise BadInput(f"{report.source}: holds {len(found)} policies; give upstream's one at a time")
    if not found:
        raise BadInput(f"{report.source}: holds no DeschedulerPolicy, no ConfigMap with one, and no Helm values")
    seen = set()
    for policy in found:
        if _name(policy) in seen:
            report.error(written_at(policy, ("metadata", "name")), "is the name of an earlier policy in this file")
        seen.add(_name(policy))
    return found


def _check_kind(policy: dict[str, Any], report: Report) -> None:
    if policy.get("kind") != names.KIND:
        report.error(key_in(policy, "kind"), f"must be {names.KIND}")


def _our_spec(policy: dict[str, Any], report: Report) -> Any:
    _check_kind(policy, report)
    if policy["apiVersion"] != names.API_VERSION:
        report.error(key_in(policy, "apiVersion"), f"must be {names.API_VERSION}")
    metadata = policy["metadata"] if isinstance(policy.get("metadata"), dict) else {}
    for part, valid in ((policy, RESOURCE_KEYS), (metadata, _METADATA_KEYS)):
        for key in part:
            if key not in valid:
                report.error(key, unknown_key(key, valid))
    if not (isinstance(metadata.get("name"), str) and _NAME.fullmatch(metadata["name"])):
        report.error(written_at(policy, ("metadata", "name")), _NAME_FORM)
    for part_name in ("labels", "annotations"):
        entries = metadata.get(part_name) or {}
        if not (isinstance(entries, dict) and all(isinstance(value, str | None) for value in entries.values())):
            report.error(key_in(metadata, part_name), "must map names to strings")
    if policy.get("spec") is None:
        report.error(key_in(policy, "spec"), "is required")
        return {}
    return policy["spec"]


def _their_spec(policy: dict[str, Any], top: list[dict[str, Any]], report: Report) -> dict[str, Any]:
    if not _is_policy(policy):
        return helm.to_spec(policy, report)
    _check_kind(policy, report)
    version = policy.get("apiVersion")
    if version is None:
        version = upstream.V1ALPHA1 if "strategies" in policy else upstream.V1ALPHA2
        report.error("apiVersion", f"is missing; this looks like {version}")
    name = dig(policy, "metadata", "name")
    if name is not None and not _NAME.fullmatch(str(name)):
        report.error(written_at(policy, ("metadata", "name")), _NAME_FORM)
    body = {key: value for key, value in policy.items() if key not in ("apiVersion", "kind", "metadata")}
    return timing.from_manifests(top, report) | upstream.to_spec(upstream.tidy(body, report), version, report)


def _warn_of_the_unused(spec: Spec, body: dict[str, Any], report: Report) -> None:
    if not spec.steps():
        report.warn("policy", "enables no strategy, so it does nothing")
    for number, profile in enumerate(spec.profiles):
        running = {name for point in POINTS for name in profile.running_at(point)} | {"DefaultEvictor"}
        for index, config in enumerate(profile.plugin_config):
            at = written_at(body, ("profiles", number, "pluginConfig", index))
            if config.args is not profile.arguments(config.name):
                report.warn(at, f"{config.name} is configured twice; only the first entry counts")
            elif config.name not in running:
                report.warn(at, f"{config.name} is configured but not enabled, so it does not run")
            elif isinstance(config.args, Arguments):
                for message in unmatchable(config.args):
                    report.warn(at, message)
