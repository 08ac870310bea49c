"""Output. Names and messages come from users, so they are never read as markup or control codes."""

import json

import msgspec
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from descheduler_operator.cli.messages import printable

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def heading(text: str) -> None:
    out.print(plain(text, "bold"))


def indented(text: str, style: str = "", depth: int = 2) -> None:
    out.print(Padding(plain(text, style), (0, 0, 0, depth), expand=False))


def print_json(document: object) -> None:
    # Told to indent, the standard library leaves its C encoder aside.
    print(msgspec.json.format(json.dumps(document), indent=2))
