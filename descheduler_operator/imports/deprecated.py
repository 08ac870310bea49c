"""Deprecated fields, rewritten in their current form with the same meaning."""

from copy import deepcopy
from typing import Any

from descheduler_operator.policy.evictor import EVICTOR, OLDER_FLAGS, DefaultEvictor


def in_current_form(written: dict[str, Any]) -> dict[str, Any]:
    """`written` is a valid spec."""
    spec = deepcopy(written)
    if (spec.pop("metricsCollector", None) or {}).get("enabled"):
        spec["metricsProviders"] = [*(spec.get("metricsProviders") or ()), {"source": "KubernetesMetrics"}]
    for profile in spec.get("profiles") or ():
        for config in profile.get("pluginConfig") or ():
            args = config.get("args") or {}
            if config["name"] == EVICTOR:
                _list_the_protections(args)
            elif (measured := args.get("metricsUtilization")) and measured.pop("metricsServer", None):
                measured["source"] = "KubernetesMetrics"
    return spec


def _list_the_protections(args: dict[str, Any]) -> None:
    defaults = DefaultEvictor().protections
    for flag, protection in OLDER_FLAGS.items():
        if args.pop(str(DefaultEvictor.model_fields[flag].alias), None):
            lists = args["podProtections"] = args.get("podProtections") or {}
            key = "defaultDisabled" if protection in defaults else "extraEnabled"
            lists[key] = [*(lists.get(key) or ()), protection]
