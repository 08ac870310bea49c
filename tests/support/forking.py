"""Runs our programs as forks of a process that has already imported them.

The tests start them hundreds of times, and most of a start is imports. Each is still a process of its own, with its own
environment, signals and exit code. The tests of installing, of the manual and of start-up run them afresh.
"""

import multiprocessing
import os
import sys
import threading
from importlib import import_module

from descheduler_operator.cli.main import COMMANDS
from descheduler_operator.sandbox.processes import Process, isolated_environment

OUR_COMMAND, UPSTREAMS_COMMAND = "descheduler_operator.cli.main", "descheduler_operator.cli.descheduler"
_IMPORTED_WHEN_RUN = [
    *(f"descheduler_operator.cli.{module}" for module, _ in COMMANDS.values()),
    *(f"descheduler_operator.controller.{module}" for module in ("handlers", "standalone")),
]
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([OUR_COMMAND, UPSTREAMS_COMMAND, *_IMPORTED_WHEN_RUN, __name__])


def _die_with_the_test():
    multiprocessing.parent_process().join()
    os._exit(1)


def _run(program, arguments, environment, stdin, stdout, stderr):
    os.setsid()
    threading.Thread(target=_die_with_the_test, daemon=True).start()
    appending = os.O_WRONLY | os.O_APPEND | os.O_CREAT
    for number, (path, mode) in enumerate([(stdin, os.O_RDONLY), (stdout, appending), (stderr, appending)]):
        os.dup2(os.open(path, mode), number)
    sys.stdin, sys.argv = os.fdopen(0), ["descheduler-operator", *arguments]
    os.environ.clear()
    os.environ.update(environment)
    import_module(program).main()


class Fork:
    """As much of subprocess.Popen as the tests use."""

    def __init__(self, program, arguments, environment, *, stdin=os.devnull, stdout, stderr):
        task = program, list(map(str, arguments)), dict(environment), stdin, stdout, stderr
        self._child = _forks.Process(target=_run, args=task, daemon=True)
        self._child.start()
        self.terminate, self.kill = self._child.terminate, self._child.kill

    def poll(self):
        return self._child.exitcode

    returncode = property(poll)

    def send_signal(self, number):
        os.kill(self._child.pid, number)

    def wait(self, seconds=None):
        self._child.join(seconds)
        if self.returncode is None:
            raise TimeoutError(f"it still runs after {seconds} s")
        return self.returncode


class ForkedProcess(Process):
    def __init__(self, program, arguments, log, variables=None):
        self.log, self.name = log, program
        log.write_text("")
        self.popen = Fork(program, arguments, isolated_environment() | (variables or {}), stdout=log, stderr=log)
