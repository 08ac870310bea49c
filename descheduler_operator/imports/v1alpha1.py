"""Upstream's older format, rewritten as its newer one."""

from typing import Any

from descheduler_operator.imports.located import Report, key_in, known, renamed
from descheduler_operator.policy.evictor import EVICTOR
from descheduler_operator.policy.faults import is_foreign, unknown_plugin
from descheduler_operator.policy.profiles import STRATEGIES

_SPEC_KEYS = ("nodeSelector", "maxNoOfPodsToEvictPerNode", "maxNoOfPodsToEvictPerNamespace")
_EVICTOR_KEYS = (
    "evictLocalStoragePods", "evictSystemCriticalPods", "evictFailedBarePods", "ignorePvcPods", "evictDaemonSetPods",
)  # fmt: skip
_THRESHOLDS = "nodeResourceUtilizationThresholds"
# What each is called under priorityThreshold. OpenShift has kept these names.
PRIORITY_KEYS = {"thresholdPriority": "value", "thresholdPriorityClassName": "name"}
_GROUPS = {
    "removeDuplicates": ("excludeOwnerKinds",),
    _THRESHOLDS: ("thresholds", "targetThresholds", "useDeviationThresholds", "numberOfNodes"),
    "podsHavingTooManyRestarts": ("podRestartThreshold", "includingInitContainers"),
    "podLifeTime": ("maxPodLifeTimeSeconds", "states", "podStatusPhases"),
    "failedPods": ("excludeOwnerKinds", "minPodLifetimeSeconds", "reasons", "includingInitContainers"),
}
# The params that each strategy reads, besides its priority threshold and namespaces.
_PARAMS = {
    "RemoveDuplicates": ("nodeFit", "removeDuplicates"),
    "LowNodeUtilization": ("nodeFit", _THRESHOLDS),
    "HighNodeUtilization": ("nodeFit", _THRESHOLDS),
    "RemovePodsViolatingInterPodAntiAffinity": ("nodeFit", "labelSelector"),
    "RemovePodsViolatingNodeAffinity": ("nodeFit", "labelSelector", "nodeAffinityType"),
    "RemovePodsViolatingNodeTaints": (
        "nodeFit", "labelSelector", "includePreferNoSchedule", "excludedTaints", "includedTaints",
    ),
    "RemovePodsViolatingTopologySpreadConstraint": ("nodeFit", "labelSelector", "includeSoftConstraints"),
    "RemovePodsHavingTooManyRestarts": ("nodeFit", "labelSelector", "podsHavingTooManyRestarts"),
    "PodLifeTime": ("labelSelector", "podLifeTime"),
    "RemoveFailedPods": ("nodeFit", "labelSelector", "failedPods"),
}  # fmt: skip
_COMMON = (*PRIORITY_KEYS, "namespaces")
_ALL_PARAMS = (*_COMMON, *dict.fromkeys(key for keys in _PARAMS.values() for key in keys))

_HOMES = {
    **{key: f"under params.{group}" for group, keys in _GROUPS.items() for key in keys},
    **dict.fromkeys(("excludeOwnerKinds", "includingInitContainers"), "in the strategy's own group under params"),
    **dict.fromkeys(_ALL_PARAMS, "directly under a strategy's params"),
    **dict.fromkeys(_PARAMS, "directly under strategies"),
    **dict.fromkeys((*_SPEC_KEYS, *_EVICTOR_KEYS), "at the top of the policy, beside strategies"),
    **dict.fromkeys(("profiles", "maxNoOfPodsToEvictTotal"), "in a policy of descheduler/v1alpha2"),
    "enabled": "directly under a strategy",
}


def _switch(data: dict[str, Any], key: str, report: Report) -> bool:
    if not isinstance(data.get(key, False), bool):
        report.error(key_in(data, key), "must be true or false")
    return data.get(key) is True


def upgrade(body: dict[str, Any], report: Report) -> dict[str, Any]:
    body = {key: value for key, value in body.items() if key != "profiles" or value}
    body = known(body, "policy", ("strategies", *_SPEC_KEYS, *_EVICTOR_KEYS), report, _HOMES)
    evictor = {key: value for key, value in body.items() if key in _EVICTOR_KEYS}
    profiles = []
    for name, entry in _strategies(body, report).items():
        strategy = known(entry, name, ("enabled", "weight", "params"), report, _HOMES)
        params = known(strategy.get("params"), key_in(strategy, "params"), _ALL_PARAMS, report, _HOMES)
        for key in params.keys() & _GROUPS:
            params[key] = known(params[key], key_in(params, key), _GROUPS[key], report, _HOMES)
        if _switch(strategy, "enabled", report):
            profiles.append(_profile(name, params, evictor, report))
        elif "enabled" not in strategy:
            report.warn(name, "does not run, since it lacks enabled: true")
    return {key: value for key, value in body.items() if key in _SPEC_KEYS} | {"profiles": profiles}


def _strategies(body: dict[str, Any], report: Report) -> dict[str, Any]:
    strategies = body.get("strategies")
    if isinstance(strategies, dict):
        foreign = [name for name in strategies if name not in _HOMES and is_foreign(name)]
        for name in foreign:
            report.error(name, unknown_plugin(name))
        strategies = {name: entry for name, entry in strategies.items() if name not in foreign}
    return known(strategies, key_in(body, "strategies"), tuple(_PARAMS), report, _HOMES)


def _profile(name: str, params: dict[str, Any], evictor: dict[str, Any], report: Report) -> dict[str, Any]:
    evictor = dict(evictor)
    args: dict[str, Any] = {}
    for key, value in params.items():
        if key not in (*_COMMON, *_PARAMS[name]):
            report.warn(key, f"is left out, since upstream ignores it for {name}")
        elif key in PRIORITY_KEYS:
            evictor.setdefault("priorityThreshold", {})[renamed(key, PRIORITY_KEYS[key])] = value
        elif key == "nodeFit":
            evictor[key] = value
        else:
            args |= value if key in _GROUPS else {key: value}
    return {
        "name": f"strategy-{name}-profile",
        "pluginConfig": [{"name": EVICTOR, "args": evictor}, {"name": name, "args": _respell(name, args, report)}],
        "plugins": {STRATEGIES[name].point: {"enabled": [name]}},
    }


def _respell(name: str, args: dict[str, Any], report: Report) -> dict[str, Any]:
    if _switch(args, "includeSoftConstraints", report):
        args["constraints"] = ["DoNotSchedule", "ScheduleAnyway"]
    args.pop("includeSoftConstraints", None)
    if "podStatusPhases" in args:
        key, phases, states = key_in(args, "podStatusPhases"), args.pop("podStatusPhases"), args.pop("states", [])
        both_lists = isinstance(phases, list) and isinstance(states, list)
        args[renamed(key, "states")] = phases + states if both_lists else [phases, states]
    if _THRESHOLDS in _PARAMS[name] and "namespaces" in args:
        key = key_in(args, "namespaces")
        args[renamed(key, "evictableNamespaces")] = args.pop(key)
    if name == "HighNodeUtilization":
        for key in [key for key in args if key in ("targetThresholds", "useDeviationThresholds")]:
            report.warn(key, f"is left out, since upstream ignores it for {name}")
            del args[key]
    return args
