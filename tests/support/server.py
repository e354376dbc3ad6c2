"""One real `runwire serve` process on loopback."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx

from tests.support.forks import Forked
from tests.support.waiting import PATIENCE_SECONDS, wait_until

ROOT = Path(__file__).parents[2]
# Each client would load the certificates anew.
_TLS = httpx.create_ssl_context(trust_env=False)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def environment_with(settings):
    """Ours, with `settings` as its only `RUNWIRE_*` variables."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("RUNWIRE_")}
    return inherited | {f"RUNWIRE_{name.upper()}": str(v) for name, v in settings.items()}


class Server:
    """`targets` are `NAME=file:attr` strings. `settings` become `RUNWIRE_*` variables.

    The process runs in `folder`, where it keeps its log and where the test graphs keep
    their records (see `probe`). Servers of one database should share a folder.
    """

    forked = True
    """Otherwise the process is a fresh interpreter, which takes seconds to start."""
    prepare = None
    """What a forked process calls first."""

    def __init__(self, targets, database, folder, role="all", **settings):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(
            base_url=self.url, timeout=PATIENCE_SECONDS, trust_env=False, verify=_TLS
        )
        self.database = database
        self.folder = Path(folder)
        self.log_path = self.folder / f"{role}-{self.port}.log"
        self.process = None
        self._arguments = [*targets, "--port", str(self.port), "--role", role]
        self._settings = {"database_url": database, "drain_seconds": 0.2, **settings}
        self._log_offset = 0

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def launch(self):
        """Start the process without waiting for it, so that several can start at once."""
        arguments, environment = ["serve", *self._arguments], self._environment()
        if self.forked:
            self.process = Forked(arguments, self.folder, environment, self.log_path, self.prepare)
            return
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "runwire", *arguments],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def wait_ready(self):
        try:
            wait_until(self._is_ready, f"{self.url} to be ready", seconds=90)
        except BaseException:
            self.kill()
            raise

    def start(self):
        self.launch()
        self.wait_ready()
        return self

    def stop(self):
        """Send SIGTERM and return the exit code."""
        self.process.terminate()
        self.thaw()
        try:
            return self.process.wait(PATIENCE_SECONDS)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def restart(self):
        """Stop, then start on the same port."""
        self.stop()
        self.start()

    def close(self):
        self.http.close()
        if self.process:
            self.stop()

    def new_log(self):
        """What the process has logged since this was last called."""
        with self.log_path.open("rb") as log:
            log.seek(self._log_offset)
            text = log.read().decode(errors="replace")
            self._log_offset = log.tell()
        return text

    def _environment(self):
        paths = [str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
        return environment_with(self._settings) | {"PYTHONPATH": os.pathsep.join(paths)}

    def _is_ready(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"The server exited while starting:\n{self.new_log()}")
        try:
            return self.http.get("/readyz").status_code == 200
        except httpx.TransportError:
            return False
