"""Real `runwire` processes, forked from one that has already imported the libraries.

Imports are most of a server's start, and the tests start hundreds.
"""

import multiprocessing
import os
import signal
import subprocess
import sys

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])


class Forked:
    """As much of `subprocess.Popen` as the tests use. `prepare` runs first, in the new process."""

    def __init__(self, arguments, folder, environment, log_path, prepare=None):
        log_path.touch()
        given = (arguments, folder, environment, log_path, prepare)
        self._process = _FORKS.Process(target=_run, args=given)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("runwire", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(arguments, folder, environment, log_path, prepare):
    from runwire.cli import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    with log_path.open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    if prepare:
        prepare()
    sys.argv = ["runwire", *map(str, arguments)]
    main()
