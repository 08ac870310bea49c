"""Guards for the YAML that users give us."""

from typing import Any

import yaml

from descheduler_operator.cluster.errors import BadInput

MOST_DEPTH = 40
# What pasting from a web page or a chat leaves behind, and the parser's own messages do not name.
_PASTED = {"\xa0": "a no-break space", "```": "a Markdown fence", "\t": "a tab"}


def check_shape(data: bytes | str, source: str, *, most_values: int) -> None:
    """Refuse deep nesting and alias bombs from the event stream, before anything is built."""
    values = 0
    sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(data, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            sizes[event.anchor] = most_values  # an alias inside its own anchor never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            sizes[anchor] = values - before
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(open_collections) > MOST_DEPTH:
            raise BadInput(f"{source}: nests deeper than the limit of {MOST_DEPTH} levels")
        if values > most_values:
            raise BadInput(f"{source}: expands past the limit of {most_values:,} values")


def describe_yaml_error(error: yaml.YAMLError, data: bytes | str, source: str, first_line: int = 0) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        cause = ", ".join(filter(None, (error.context, error.problem)))
        line = error.problem_mark.line
        near = b"".join((data if isinstance(data, bytes) else data.encode()).splitlines()[max(0, line - 1) : line + 1])
        hint = "".join(
            f"; there is {name} on or just above this line" for text, name in _PASTED.items() if text.encode() in near
        )
        return f"{source}:{first_line + line + 1}: not valid YAML or JSON: {cause}{hint}"
    return f"{source}: not text in UTF-8, or UTF-16 with a byte-order mark: {str(error).splitlines()[0]}"


def dig(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data
