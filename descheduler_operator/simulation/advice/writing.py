"""Writes the advised policies as YAML, with a comment on why each part is there."""

import textwrap
from collections.abc import Iterator
from typing import Any

import yaml

from descheduler_operator.planning.findings import Kind
from descheduler_operator.planning.phrases import count
from descheduler_operator.simulation.advice.parts import CONSOLIDATION, Part
from descheduler_operator.simulation.advice.recipe import Object, Permission, Recipe, by_profile
from descheduler_operator.simulation.advice.trial import Trial

_WIDTH = 100
_WHY = {
    "dryRun": "Read its status first, then set this to false.",
    "windows": "Only at night. Set the time zone to yours.",
    "triggers": "Start a cycle at once on these, without waiting for the next interval.",
    "budgets": "A brake on churn: on average, no more than one eviction a replica a day.",
    "steering": "You allowed steering. It needs the rights in deploy/steering.",
    "safeguards": "You allowed surges: a single replica's new pod starts first. It needs the rights in deploy/surge.",
}


def as_yaml(recipe: Recipe, trial: Trial) -> str:
    documents = (
        "\n".join(_Writer(recipe, trial).policy(resource, parts)) + "\n"
        for resource, parts in zip(recipe.resources, recipe.parts_by_policy.values(), strict=True)
    )
    return "---\n".join(documents)


def _comment(text: str, depth: int) -> list[str]:
    margin = " " * depth + "# "
    return textwrap.wrap(text, _WIDTH, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False)


def _inline(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=float("inf")).strip()[1:-1]


def _entry(key: str, value: Any, depth: int) -> Iterator[str]:
    """On one line where that is short and holds no mapping within a mapping."""
    margin = " " * depth
    line = f"{margin}{key}: {_inline(value)}"
    if isinstance(value, dict) and (len(line) > _WIDTH or any(isinstance(inner, dict) for inner in value.values())):
        yield f"{margin}{key}:"
        for inner_key, inner in value.items():
            yield from _entry(inner_key, inner, depth + 2)
    elif isinstance(value, list) and len(line) > _WIDTH:
        yield f"{margin}{key}:"
        yield from (f"{margin}  - {_inline(item)}" for item in value)
    else:
        yield line


class _Writer:
    def __init__(self, recipe: Recipe, trial: Trial) -> None:
        self._recipe, self._trial = recipe, trial

    def policy(self, resource: Object, parts: list[Part]) -> Iterator[str]:
        spec = dict(resource["spec"])
        profiles = spec.pop("profiles")
        for key in ("apiVersion", "kind", "metadata"):
            yield from _entry(key, resource[key], 0)
        yield "spec:"
        for key, value in spec.items():
            yield from _comment(_WHY.get(key, ""), 2)
            yield from _entry(key, value, 2)
        yield "  profiles:"
        for profile, some in zip(profiles, by_profile(parts).values(), strict=True):
            yield f"    - name: {_inline(profile['name'])}"
            if profile.get("whenIdle"):
                yield "      whenIdle: true  # the profiles above get the room first"
            yield "      pluginConfig:"
            configs = profile["pluginConfig"]
            for evictor in configs[: -len(some)]:
                yield from self._evictor(evictor, is_first=profile is profiles[0], is_shared=len(profiles) > 1)
            for part in some:
                yield from self._why(part)
                yield f"        - name: {part.strategy}"
                if part.args:
                    yield from _entry("args", part.args, 10)
            yield from _entry("plugins", profile["plugins"], 6)

    def _evictor(self, config: Object, *, is_first: bool, is_shared: bool) -> Iterator[str]:
        if is_first:
            yield from (line for sentence in self._protections() for line in _comment(sentence, 8))
        yield f"        - name: {config['name']}"
        if is_first:
            yield "          args: &protections" if is_shared else "          args:"
            yield from _entry("podProtections", config["args"]["podProtections"], 12)
        else:
            yield "          args: *protections"

    def _protections(self) -> Iterator[str]:
        allowed = self._recipe.allowed
        if Permission.VOLUMES not in allowed:
            yield "Pods with volume claims stay."
        if Permission.LOCAL_STORAGE in allowed:
            yield "You allowed pods with local storage to move."
        elif self._recipe.scratch:
            yield "Pods with local data stay, but a sidecar's scratch volumes do not count."

    def _why(self, part: Part) -> Iterator[str]:
        if part.profile == CONSOLIDATION and part.cures is not Kind.FREEABLE:
            yield from _comment("Here too, so that emptying nodes does not undo its work.", 8)
            return
        yield from _comment(part.purpose, 8)
        before, after = self._trial.counts_for(part)
        evictions = count(len(self._trial.evictions_of(part)), "eviction")
        if part.cures is Kind.FREEABLE:
            freed = self._trial.simulation.freed_nodes
            cost = self._trial.simulation.cost_in_words(freed)
            yield from _comment(f"Simulated: {count(len(freed), 'node')} freed, costing {cost}, by {evictions}.", 8)
        elif self._trial.evictions_of(part):
            yield from _comment(f"Simulated: {part.cures.of(before)} -> {after:,}, by {evictions}.", 8)
        elif part.when_idle:
            yield from _comment("The profiles above leave it nothing to move today.", 8)
        else:
            yield from _comment("It has nothing to move today, but keeps the other strategies from undoing that.", 8)
