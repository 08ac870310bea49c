"""Logs are fixed messages with fields. Values are quoted, so no text from a policy or a pod can forge a line."""

import json
import logging
import re
import time

from pythonjsonlogger.core import RESERVED_ATTRS
from pythonjsonlogger.json import JsonFormatter


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {key: value for key, value in vars(record).items() if key not in RESERVED_ATTRS}
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        pairs = "".join(f" {key}={json.dumps(value, default=str)}" for key, value in fields.items())
        message = json.dumps(record.getMessage())[1:-1]  # escaped, but without the quotes
        return f"{self.formatTime(record, self.datefmt)} {record.levelname} {message}{pairs}"


def _without_credentials(record: logging.LogRecord) -> bool:
    """Kopf logs errors that quote their request's headers. Its tracebacks add nothing to its messages."""
    if record.name.startswith("kopf"):
        record.msg = re.sub(r"\b(Bearer|Basic) [^\s'\"]+", r"\1", record.getMessage())
        record.args, record.exc_info = (), None
    return True


def configure(*, as_json: bool, level: str) -> None:
    time_format, handler = "%Y-%m-%dT%H:%M:%SZ", logging.StreamHandler()
    renamed = {"asctime": "time", "levelname": "level"}
    formatter: logging.Formatter = (
        JsonFormatter("%(asctime)s %(levelname)s %(message)s", time_format, rename_fields=renamed)
        if as_json
        else _TextFormatter(datefmt=time_format)
    )
    formatter.converter = time.gmtime
    handler.setFormatter(formatter)
    handler.addFilter(_without_credentials)
    # The libraries stay at WARNING whatever our level: below it they print whole requests and replies.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("descheduler_operator").setLevel(level.upper())
    logging.captureWarnings(True)
