"""`--fail-on`, which makes a command a gate in a pipeline."""

from collections.abc import Collection, Mapping
from typing import Any

from typer import Exit, Option

from descheduler_operator.cli.messages import tell
from descheduler_operator.cluster.errors import BadInput

FOUND = 3  # the exit code


def option(known: Collection[str]) -> Any:
    """For `Annotated[list[str] | None, ...]`. The command gets single words, checked before any work."""

    def read(lists: list[str] | None) -> list[str]:
        spellings = {word.lower(): str(word) for word in known}
        words = [word.strip() for text in lists or () for word in text.split(",")]
        if unknown := [word for word in words if word.lower() not in spellings]:
            raise BadInput(f"--fail-on: {unknown[0]!r} is not one of {', '.join(known)}")
        return list(dict.fromkeys(spellings[word.lower()] for word in words))

    text = f"Exit with {FOUND} on finding any of these, with commas between: {', '.join(known)}."
    return Option("--fail-on", metavar="LIST", help=text, callback=read)


def close_on(named: list[str] | None, counts: Mapping[str, int]) -> None:
    """Call it last, so that the output is whole either way."""
    if found := [f"{word} ({counts[word]:,})" for word in named or () if counts.get(word)]:
        tell("failed", f"found {', '.join(found)}")
        raise Exit(FOUND)
