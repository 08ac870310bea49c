"""Profiles: which plugins run, and with which arguments."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from pydantic import Field, ValidationInfo, field_validator

from descheduler_operator.policy import arguments, utilization
from descheduler_operator.policy.arguments import Arguments
from descheduler_operator.policy.base import Model, Rule, Text, filled
from descheduler_operator.policy.evictor import EVICTOR, DefaultEvictor
from descheduler_operator.policy.objectives import Objective

STRATEGIES: dict[str, type[Arguments]] = {
    name: member
    for module in (utilization, arguments)
    for name, member in vars(module).items()
    if isinstance(member, type) and issubclass(member, Arguments) and not name.endswith("Arguments")
}
PLUGINS: dict[str, type[Model]] = {EVICTOR: DefaultEvictor, **STRATEGIES}
POINTS = ("deschedule", "balance")

if TYPE_CHECKING:
    PluginName = str
    ObjectiveName = str
    DescheduleName = str
    BalanceName = str
else:
    PluginName = Literal[*PLUGINS]
    ObjectiveName = Literal[*(objective.value for objective in Objective)]
    DescheduleName, BalanceName = (Literal[*(n for n, a in STRATEGIES.items() if a.point == p)] for p in POINTS)

Names = TypeVar("Names")


class PluginConfig(Model):
    name: PluginName
    """The plugin."""
    args: Any = Field(None, validate_default=True)
    """Its arguments. Each plugin takes only its own."""

    @field_validator("args")
    @classmethod
    def _read_as_its_plugins(cls, args: Any, info: ValidationInfo) -> Any:
        name = info.data.get("name")
        return PLUGINS[name].model_validate({} if args is None else args) if name else args


class PluginSet(Model, Generic[Names]):
    enabled: list[Names] = Field([], max_length=16)
    """The plugins to run, in order."""
    disabled: list[Names] = Field([], max_length=16)
    """Plugins not to run, though they are enabled."""


class FilterSet(Model):
    enabled: list[Literal["DefaultEvictor"]] = Field([], max_length=4)
    """DefaultEvictor runs whether or not it is listed."""
    disabled: list[Text] = Field([], max_length=16)
    """Must be empty."""

    rules = (
        Rule(
            "disabled",
            "DefaultEvictor cannot be disabled; lift single protections with its podProtections",
            "!has(self.disabled) || size(self.disabled) == 0",
            lambda self: not self.disabled,
        ),
    )


class SortSet(Model):
    enabled: list[Text] = Field([], max_length=0)
    """Must be empty: there are no sort plugins."""
    disabled: list[Text] = Field([], max_length=16)
    """Has no effect."""


class Plugins(Model):
    deschedule: PluginSet[DescheduleName] = PluginSet[DescheduleName]()
    """Plugins that judge single pods. Every profile's run before any balance plugin."""
    balance: PluginSet[BalanceName] = PluginSet[BalanceName]()
    """Plugins that judge how pods are distributed."""
    filter: FilterSet = FilterSet()
    """Plugins that protect pods."""
    preevictionfilter: FilterSet = FilterSet()
    """Plugins that have the last word before an eviction."""
    presort: SortSet = SortSet()
    """Accepted for upstream's sake."""
    sort: SortSet = SortSet()
    """Accepted for upstream's sake."""


def _all_configured(point: str) -> Rule:
    enabled = f"self.plugins.{point}.enabled"
    return Rule(
        "pluginConfig",
        f"each plugin enabled under {point} needs an entry here; one with only its name will do",
        f"!has(self.plugins) || !has(self.plugins.{point}) || !has({enabled})"
        f" || {enabled}.all(name, has(self.pluginConfig) && self.pluginConfig.exists(c, c.name == name))",
        lambda self: all(map(self.arguments, getattr(self.plugins, point).enabled)),
    )


class Profile(Model):
    name: Text = ""
    """Shown in status, events and metrics."""
    objectives: list[ObjectiveName] = Field([], max_length=len(Objective))
    """What you want, in any order, in place of plugins. Each heeds all that rank above it."""
    plugin_config: list[PluginConfig] = Field([], max_length=24)
    """The plugins' arguments. Of two entries for one plugin, the first counts."""
    plugins: Plugins = Plugins()
    """The plugins to run."""
    when_idle: bool = False
    """Run last, and evict only while the profiles that run before it have no pod to move."""

    rules = (
        *map(_all_configured, POINTS),
        Rule(
            "objectives",
            "list objectives or enable plugins, not both; plugins can have a profile of their own",
            f"!{filled('objectives')} || !has(self.plugins) || !("
            + " || ".join(f"(has(self.plugins.{point}) && {filled(f'plugins.{point}.enabled')})" for point in POINTS)
            + ")",
            lambda self: not (self.objectives and (self.plugins.deschedule.enabled or self.plugins.balance.enabled)),
        ),
    )

    def arguments(self, plugin: str) -> Any:
        return next((config.args for config in self.plugin_config if config.name == plugin), None)

    @property
    def evictor(self) -> DefaultEvictor:
        evictor: DefaultEvictor = self.arguments(EVICTOR) or DefaultEvictor()
        return evictor

    def running_at(self, point: str) -> Iterator[str]:
        plugins = getattr(self.plugins, point)
        return (name for name in plugins.enabled if name not in plugins.disabled)
