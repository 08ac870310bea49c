"""Helm values, taken out of the resources in which GitOps tools keep them."""

import re
from dataclasses import dataclass
from typing import Any

from descheduler_operator.cluster.documents import dig
from descheduler_operator.imports.located import Report, Word, embedded, key_in, mappings

_ELSEWHERE = "names values that are not in this file and may narrow the policy; pass the output of `helm get values`"


@dataclass(frozen=True)
class Release:
    """An installation of upstream's chart."""

    values: dict[str, Any]
    chart: int | None = None  # the chart's minor version, which is all that its defaults depend on


def minor_of(version: Any) -> int | None:
    """29 for 0.29.1, v0.29.x or ^0.29.0. None for a range that is open to other minor versions."""
    match = re.fullmatch(r"[=~^]? ?v?0\.([0-9]{1,4})(\.[-+.*\w]+)?", str(version).strip())
    return int(match[1]) if match else None


def releases(documents: list[dict[str, Any]], report: Report) -> list[Release]:
    """Those of other charts are passed over."""
    found = []
    for document in documents:
        spec = document.get("spec")
        if document.get("kind") == "HelmRelease" and isinstance(spec, dict):
            found.append(_from_flux(spec, documents, report))
        elif document.get("kind") == "Application" and isinstance(spec, dict):
            sources = mappings(spec.get("sources")) or mappings([spec.get("source")])
            found += [_from_argo(source, report) for source in sources]
        elif dig(document, "descheduler", "deschedulerPolicy"):  # the values of a chart that depends on upstream's
            found.append(Release(document["descheduler"]))
    return [release for release in found if release]


def _from_flux(spec: dict[str, Any], documents: list[dict[str, Any]], report: Report) -> Release | None:
    chart, version = dig(spec, "chart", "spec", "chart"), dig(spec, "chart", "spec", "version")
    if chart is None:
        chart = dig(spec, "chartRef", "name")
        for source in documents:
            if source.get("kind") == "OCIRepository" and dig(source, "metadata", "name") == chart:
                chart, version = dig(source, "spec", "url"), dig(source, "spec", "ref", "tag")
                break
    release = _if_upstreams(chart, version, _values(spec, "values", report))
    if release and spec.get("valuesFrom"):
        report.error(key_in(spec, "valuesFrom"), _ELSEWHERE)
    return release


def _from_argo(source: dict[str, Any], report: Report) -> Release | None:
    helm = source["helm"] if isinstance(source.get("helm"), dict) else {}
    values = _values(helm, "valuesObject" if helm.get("valuesObject") else "values", report)
    version = source.get("targetRevision") if source.get("chart") else None  # or it is a Git revision
    if release := _if_upstreams(source.get("chart"), version, values):
        if helm.get("valueFiles"):
            report.error(key_in(helm, "valueFiles"), _ELSEWHERE)
        for parameter in mappings(helm.get("parameters")):
            _set(values, parameter, report)
    return release


def _values(holder: dict[str, Any], key: str, report: Report) -> dict[str, Any]:
    values = holder.get(key)
    if isinstance(values, Word):
        values = next(iter(embedded(values, report)), None)
    if not isinstance(values, dict | None):
        report.error(key_in(holder, key), "must be a mapping of keys to values")
    return values if isinstance(values, dict) else {}


def _if_upstreams(chart: Any, version: Any, values: dict[str, Any]) -> Release | None:
    if dig(values, "descheduler", "deschedulerPolicy"):
        return Release(values["descheduler"])  # the version is the outer chart's
    if re.search(r"(^|/)descheduler(-helm-chart)?$", str(chart)):
        return Release(values, minor_of(version))
    return Release(values) if "deschedulerPolicy" in values else None


def _set(values: dict[str, Any], parameter: dict[str, Any], report: Report) -> None:
    """As `helm --set` does, for a path of plain keys."""
    name, value = parameter.get("name"), parameter.get("value")
    if not isinstance(name, Word):
        return
    if re.search(r"[\[\\]", name) and "deschedulerPolicy" in name:
        report.error(name, "sets part of a list or an escaped key; pass the output of `helm get values`")
        return
    *parents, last = map(name.respelled, name.split("."))
    for key in parents:
        if not isinstance(values.get(key), dict):
            values[key] = {}
        values = values[key]
    values[last] = {"true": True, "false": False, "null": None}.get(str(value), value)
