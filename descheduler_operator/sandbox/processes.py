"""Child processes that never outlive us."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from descheduler_operator.sandbox.programs import SandboxError

Result = TypeVar("Result")
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
_given_ports: set[int] = set()


def free_port() -> int:
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port


def wait_for(condition: Callable[[], Result | None], what: str, seconds: float = 60) -> Result:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise SandboxError(f"gave up after {seconds:g} s waiting for {what}")
        time.sleep(0.1)
    return result


def isolated_environment() -> dict[str, str]:
    """A proxy or a cluster of the user's must play no part."""
    return {k: v for k, v in os.environ.items() if not k.upper().endswith("_PROXY") and not k.startswith("KUBE")}


def _die_with_parent() -> None:
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


class Process:
    """Start it from the main thread: Linux ties the child to the thread that made it."""

    def __init__(self, command: Sequence[object], log: Path) -> None:
        self.log, self.name = log, Path(str(command[0])).name
        with log.open("ab") as output:
            self.popen = subprocess.Popen(
                [str(part) for part in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=isolated_environment(),
                start_new_session=True,
                preexec_fn=_die_with_parent,
            )

    def wait_until(self, ready: Callable[[], object], seconds: float = 120) -> None:
        def check() -> object:
            if self.popen.poll() is not None:
                raise SandboxError(f"{self.name} exited with {self.popen.returncode}:\n{self.log.read_text()[-2000:]}")
            return ready()

        wait_for(check, f"{self.name} to be ready", seconds)

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()
