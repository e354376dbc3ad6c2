"""The private Postgres's folder, and the locks that say who uses it and whether it runs.

The kernel drops a lock when its holder dies, so none is ever stale, as a list of pids would be.

This file is also a script: the watcher that leaves on behalf of a process that dies without
unwinding. It therefore imports only the standard library.
"""

import fcntl
import os
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

POLL_SECONDS = 0.02
WAIT_SECONDS = 120
# Not TMPDIR: a socket's path has room for about 100 bytes, and all sharers must agree on it.
SCRATCH_PREFIX = "/tmp/runwire-pg-"


class Home:
    """The files of one private Postgres. `scratch` holds its socket while it runs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.cluster = path / "cluster"
        self.pid_file = self.cluster / "postmaster.pid"
        self.log = path / "postgres.log"
        identity = path.stat()
        self.scratch = Path(f"{SCRATCH_PREFIX}{identity.st_dev:x}-{identity.st_ino:x}")

    @contextmanager
    def lock(self, name: str, mode: int) -> Iterator[int]:
        """Hold a lock. A child process that is given the descriptor goes on holding it."""
        descriptor = os.open(self.path / f"{name}.lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, mode)
            yield descriptor
        finally:
            os.close(descriptor)

    def is_running(self) -> bool:
        """Every Postgres process inherits the `running` lock."""
        try:
            with self.lock("running", fcntl.LOCK_SH | fcntl.LOCK_NB):
                return False
        except BlockingIOError:
            return True

    def leave(self, membership: int) -> None:
        """Give up a shared `users` lock, and stop Postgres if it was the last one."""
        # A Postgres whose folder was deleted notices, and stops by itself.
        with suppress(FileNotFoundError), self.lock("gate", fcntl.LOCK_EX):
            try:
                fcntl.flock(membership, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                pass
            else:
                self._stop()
            finally:
                fcntl.flock(membership, fcntl.LOCK_UN)

    def _stop(self) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while self.is_running() and time.monotonic() < deadline:
            # The pid file is missing or empty while Postgres starts, and as it ends.
            with suppress(OSError, ValueError):
                os.kill(int(self.pid_file.read_bytes().partition(b"\n")[0]), signal.SIGINT)
            time.sleep(POLL_SECONDS)
        shutil.rmtree(self.scratch, ignore_errors=True)


if __name__ == "__main__":
    home = Home(Path(sys.argv[1]))
    sys.stdin.buffer.read()
    home.leave(int(sys.argv[2]))
