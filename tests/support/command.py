import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.forking import OUR_COMMAND, Fork


def run_command(*arguments, stdin=b"", program=OUR_COMMAND):
    """The command as a user runs it. Whatever happens, it must not show a traceback."""
    with TemporaryDirectory() as folder:
        files = {name: Path(folder, name) for name in ("stdin", "stdout", "stderr")}
        files["stdin"].write_bytes(stdin)
        fork = Fork(program, arguments, os.environ, **files)
        try:
            code = fork.wait(120)
        finally:
            fork.kill()
        return _checked(arguments, code, files["stdout"].read_bytes(), files["stderr"].read_bytes())


def run_afresh(*arguments, stdin=b"", environment):
    """The same in a new interpreter, for what Python and the libraries take from the environment as they start."""
    command = [sys.executable, "-m", "descheduler_operator", *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=120, env=environment, check=False)
    return _checked(arguments, done.returncode, done.stdout, done.stderr)


def _checked(arguments, code, stdout, stderr):
    assert b"Traceback" not in stderr, stderr.decode()
    return subprocess.CompletedProcess(arguments, code, stdout.decode(), stderr.decode())
