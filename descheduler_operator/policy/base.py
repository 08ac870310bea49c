"""What every part of a policy shares: strict reading, and rules that both we and the API server check."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, WithJsonSchema, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import InitErrorDetails, PydanticCustomError

from descheduler_operator.cluster import selectors
from descheduler_operator.cluster.quantities import DURATION_PATTERN, seconds

Path = tuple[str | int, ...]


class Rule(NamedTuple):
    """One check, in CEL for the CRD and in Python for us. A test holds the two to the same verdicts."""

    field: str
    message: str
    cel: str
    holds: Callable[[Any], object]


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", strict=True, frozen=True, use_attribute_docstrings=True
    )
    rules: ClassVar[tuple[Rule, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        """As at the API server, which drops the null of a field that it knows."""
        if not isinstance(data, dict):
            return data
        known = cls.keys()
        return {key: value for key, value in data.items() if value is not None or key not in known}

    @model_validator(mode="after")
    def _check(self) -> Self:
        broken: list[tuple[Path, str]] = [((rule.field,), rule.message) for rule in self.rules if not rule.holds(self)]
        if broken := broken + self.faults():
            details = [
                InitErrorDetails(type=PydanticCustomError("rule", "{text}", {"text": text}), loc=path, input=None)
                for path, text in broken
            ]
            raise ValidationError.from_exception_data(type(self).__name__, details)
        return self

    def faults(self) -> list[tuple[Path, str]]:
        """What else is wrong, beyond what CEL can check. The operator reports it as Stalled."""
        return []

    @classmethod
    def keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]


def filled(field: str) -> str:
    return f"(has(self.{field}) && size(self.{field}) > 0)"


def is_true(field: str) -> str:
    return f"(has(self.{field}) && self.{field})"


def _duration(text: str) -> str:
    seconds(text)
    return text


def _selector(text: str) -> str:
    selectors.parse(text)
    return text


def _share(value: Any) -> Any:
    digits = value.removesuffix("%") if isinstance(value, str) and value.endswith("%") else ""
    if (type(value) is int and 0 <= value < 2**31) or (digits in map(str, range(101))):
        return value
    raise ValueError("must be a count, or a percentage from 0% to 100%")


def share_of(share: int | str, whole: int) -> int:
    return share if isinstance(share, int) else whole * int(share.removesuffix("%")) // 100


Text = Annotated[str, Field(max_length=320)]
Name = Annotated[str, Field(min_length=1, max_length=253)]
Texts = Annotated[list[Text], Field(max_length=512)]
Count = Annotated[int, Field(ge=0, le=2**53)]
Positive = Annotated[int, Field(ge=1, le=2**31 - 1)]
Duration = Annotated[
    str, Field(max_length=32, json_schema_extra={"pattern": DURATION_PATTERN}), AfterValidator(_duration)
]
SelectorText = Annotated[str, Field(max_length=4096), AfterValidator(_selector)]
Share = Annotated[
    Any,
    AfterValidator(_share),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": "^(100|[1-9]?[0-9])%$", "minimum": 0}),
]
LabelKey = Annotated[str, Field(max_length=317, pattern=f"^{selectors.KEY_PATTERN}$")]
LabelValue = Annotated[str, Field(max_length=63, pattern=f"^{selectors.VALUE_PATTERN}$")]


class Expression(Model):
    key: LabelKey
    """The label."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How the label relates to the values."""
    values: list[LabelValue] = Field([], max_length=512)
    """The values for In and NotIn."""

    rules = (
        Rule(
            "values",
            "In and NotIn need values, and Exists and DoesNotExist take none",
            f"(self.operator in ['In', 'NotIn']) == {filled('values')}",
            lambda self: (self.operator in ("In", "NotIn")) == bool(self.values),
        ),
    )


class LabelSelector(Model):
    match_labels: dict[LabelKey, LabelValue] = Field({}, max_length=64)
    """Labels that must all be present, with these values."""
    match_expressions: list[Expression] = Field([], max_length=32)
    """Requirements that must all hold."""

    @property
    def selector(self) -> selectors.Selector:
        expressions = (selectors.requirement(e.key, e.operator, e.values) for e in self.match_expressions)
        return (*selectors.equal_to(self.match_labels), *expressions)


class Choice(Model):
    include: Texts = []
    """Only these. Empty means no restriction."""
    exclude: Texts = []
    """All but these."""
    exclude_prefixes: list[Name] = Field([], max_length=32)
    """None whose name starts with one of these, such as openshift-."""

    rules = (
        Rule(
            "include",
            "set include or exclude, not both",
            f"!({filled('include')} && {filled('exclude')})",
            lambda self: not (self.include and self.exclude),
        ),
    )

    def admits(self, *names: str) -> bool:
        if any(name.startswith(prefix) for name in names for prefix in self.exclude_prefixes):
            return False
        return any(n in self.include for n in names) if self.include else all(n not in self.exclude for n in names)
