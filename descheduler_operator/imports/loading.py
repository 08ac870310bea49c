"""Reads a policy from a file in any of the forms that people have."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from descheduler_operator.cluster import names
from descheduler_operator.cluster.documents import dig
from descheduler_operator.cluster.errors import BadInput
from descheduler_operator.imports import flags, helm, openshift, timing, upstream
from descheduler_operator.imports.located import Report, Word, documents, embedded, key_in, known, mappings, written_at
from descheduler_operator.imports.releases import Release, releases
from descheduler_operator.policy.arguments import Arguments
from descheduler_operator.policy.evictor import EVICTOR
from descheduler_operator.policy.faults import check
from descheduler_operator.policy.manifests import RESOURCE_KEYS
from descheduler_operator.policy.profiles import POINTS
from descheduler_operator.policy.spec import Spec
from descheduler_operator.policy.unmatchable import short_lifetime, unmatchable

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
    source: str  # its file


def load(data: bytes, source: str, *, chart: int | None = None) -> Loaded:
    """The file's only policy."""
    found = load_all(data, source, chart=chart)
    if len(found) > 1:
        raise BadInput(f"{source}: holds {len(found)} policies; give one at a time")
    return found[0]


def load_all(data: bytes, source: str, *, chart: int | None = None, given: flags.Flags | None = None) -> list[Loaded]:
    """Raises BadInput with every error that the file has.

    `chart` is the minor version of upstream's chart, for values that name none. `given` is upstream's command line.
    """
    report = Report(source)
    top = mappings(documents(data, report))
    top = [item for document in top for item in mappings(document.get("items")) or [document]]
    found = []
    for policy in _policies(top, report):
        own = Report(source, report.errors)  # so that each has its own warnings
        if isinstance(policy, Release):
            release = policy if policy.chart is not None else Release(policy.values, chart)
            found.append(_checked("default", helm.to_spec(release, given or {}, own), own))
        elif policy.get("kind") == openshift.KIND:
            found.append(_checked("default", openshift.to_spec(policy, own), own))
        elif _is_ours(policy):
            found.append(_checked(_name(policy), _our_spec(policy, own), own, from_upstream=False))
        else:
            found.append(_checked(_name(policy), _their_spec(policy, top, given or {}, own), own))
    report.raise_errors()
    return [loaded for loaded in found if loaded]


def _checked(name: str, body: Any, report: Report, *, from_upstream: bool = True) -> Loaded | None:
    written = json.loads(json.dumps(body))
    spec, faults = check(written)
    for fault in faults:
        report.error(written_at(body, fault.path), fault.message)
    if spec is None:
        return None
    _warn_of_the_unused(spec, body, report)
    return Loaded(name, spec, written, report.warnings, from_upstream, report.source)


def _name(policy: dict[str, Any]) -> str:
    return str(dig(policy, "metadata", "name") or "default")


def _is_ours(document: dict[str, Any]) -> bool:
    return str(document.get("apiVersion")).startswith(names.GROUP)


def _is_policy(document: dict[str, Any]) -> bool:
    declared = document.get("kind") in (names.KIND, openshift.KIND)
    declared = declared or str(document.get("apiVersion")).startswith("descheduler")
    looks_like_one = "profiles" in document or "strategies" in document
    return declared or (looks_like_one and document.keys().isdisjoint(helm.KEYS))


def _is_values(document: dict[str, Any]) -> bool:
    keys = {key.lower() for key in (*helm.KEYS, "kind", "image", "leaderElection")}
    return "apiVersion" not in document and any(key.lower() in keys for key in document)


def _policies(top: list[dict[str, Any]], report: Report) -> list[dict[str, Any] | Release]:
    policies = [*filter(_is_policy, top), *_in_config_maps(top, report)]
    installed = [Release(document) for document in top if _is_values(document) and not _is_policy(document)]
    installed += releases(top, report)
    found: list[dict[str, Any] | Release] = [*policies, *installed]
    if not found:
        forms = "KubeDescheduler, ConfigMap with a policy, or Helm values (alone, in a HelmRelease or an Application)"
        kinds = ", ".join(sorted({repr(str(document["kind"])[:40]) for document in top if "kind" in document})[:10])
        raise BadInput(f"{report.source}: holds no DeschedulerPolicy, {forms}" + (f"; it has {kinds}" if kinds else ""))
    # Upstream's policies have no names, and take their timing from the rest of the file.
    if len(found) > 1 and (installed or not all(map(_is_ours, policies))):
        raise BadInput(f"{report.source}: holds {len(found)} policies; give upstream's one at a time")
    seen = set()
    for policy in policies:
        if _name(policy) in seen:
            report.error(written_at(policy, ("metadata", "name")), "is the name of an earlier policy in this file")
        seen.add(_name(policy))
    return found


def _in_config_maps(top: list[dict[str, Any]], report: Report) -> Iterator[dict[str, Any]]:
    for document in top:
        entries = document.get("data") if document.get("kind") == "ConfigMap" else None
        for key, text in entries.items() if isinstance(entries, dict) else ():
            if isinstance(text, Word) and (key == "policy.yaml" or re.search(r"descheduler/v1alpha[12]", text)):
                yield from filter(_is_policy, mappings(embedded(text, report)))


def _check_kind(policy: dict[str, Any], report: Report) -> None:
    if policy.get("kind") != names.KIND:
        report.error(key_in(policy, "kind"), f"must be {names.KIND}")


def _our_spec(policy: dict[str, Any], report: Report) -> Any:
    _check_kind(policy, report)
    if policy["apiVersion"] != names.API_VERSION:
        report.error(key_in(policy, "apiVersion"), f"must be {names.API_VERSION}")
    metadata = policy["metadata"] if isinstance(policy.get("metadata"), dict) else {}
    known(policy, "policy", tuple(RESOURCE_KEYS), report, dict.fromkeys(Spec.keys(), "under spec"))
    known(metadata, "metadata", _METADATA_KEYS, report)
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


def _their_spec(
    policy: dict[str, Any], top: list[dict[str, Any]], given: flags.Flags, report: Report
) -> dict[str, Any]:
    _check_kind(policy, report)
    version = policy.get("apiVersion")
    if version is None:
        version = upstream.V1ALPHA1 if "strategies" in policy else upstream.V1ALPHA2
        report.error("apiVersion", f"is missing; this looks like {version}")
    name = dig(policy, "metadata", "name")
    if name is not None and not _NAME.fullmatch(str(name)):
        report.error(written_at(policy, ("metadata", "name")), _NAME_FORM)
    body = {key: value for key, value in policy.items() if key not in ("apiVersion", "kind", "metadata")}
    workload, its_flags = flags.in_manifests(top)
    spec = upstream.to_spec(upstream.tidy(body, report), version, its_flags | given, report)
    return timing.from_workload(workload, its_flags, report) | spec


def _warn_of_the_unused(spec: Spec, body: dict[str, Any], report: Report) -> None:
    if not spec.steps():
        report.warn("policy", "enables no strategy, so it does nothing")
    for number, profile in enumerate(spec.profiles):
        running = {name for point in POINTS for name in profile.running_at(point)} | {EVICTOR}
        for index, config in enumerate(profile.plugin_config):
            at = written_at(body, ("profiles", number, "pluginConfig", index))
            if config.args is not profile.arguments(config.name):
                report.warn(at, f"{config.name} is configured twice; only the first entry counts")
            elif config.name not in running:
                report.warn(at, f"{config.name} is configured but not enabled, so it does not run")
            elif isinstance(config.args, Arguments):
                for message in (*unmatchable(config.args), *short_lifetime(config.args)):
                    report.warn(at, message)
