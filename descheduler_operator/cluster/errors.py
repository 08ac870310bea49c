"""The two kinds of error that are reported without a traceback."""


class BadInput(Exception):
    """The user's input is wrong. Each argument is one complete message."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class Failure(Exception):
    """Something outside us went wrong, and the message says what."""
