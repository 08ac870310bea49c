import subprocess
import sys


def run_command(*arguments, stdin=b"", environment=None):
    """The command as a user runs it. Whatever happens, it must not show a traceback."""
    command = [sys.executable, "-m", "descheduler_operator", *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=120, env=environment, check=False)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done
