"""One-line messages. Names come from users, so they are never read as control codes."""

import sys


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def tell(kind: str, message: str) -> None:
    """One line on standard error, unwrapped so that editors and grep can read it."""
    print(f"{kind}: {printable(message)}", file=sys.stderr)
