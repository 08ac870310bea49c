"""Output. Names and messages come from users, so they are never read as markup or control codes."""

import sys

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def heading(text: str) -> None:
    out.print(plain(text, "bold"))


def indented(text: str, style: str = "", depth: int = 2) -> None:
    out.print(Padding(plain(text, style), (0, 0, 0, depth), expand=False))


def tell(kind: str, message: str) -> None:
    """One line on standard error, unwrapped so that editors and grep can read it."""
    print(f"{kind}: {printable(message)}", file=sys.stderr)
