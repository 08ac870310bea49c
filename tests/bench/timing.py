"""Times are seconds of CPU, which other work on the machine disturbs least."""

import gc
import resource
import subprocess
import sys
import time


def timed(work):
    """Its time, and its result."""
    gc.collect()
    gc.disable()  # as the operator and the commands all but do
    started = time.process_time()
    try:
        result = work()
        return time.process_time() - started, result
    finally:
        gc.enable()


def timed_command(*arguments, environment=None):
    """Its time, and what it printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "descheduler_operator", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        raise RuntimeError(f"{arguments[0]} failed: {done.stderr}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout
