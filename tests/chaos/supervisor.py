"""Starting each node again when its process ends, as systemd or Kubernetes does."""

import signal
import threading

import httpx

from tests.support.waiting import wait_until

_LOOK_SECONDS = 0.05
_START_SECONDS = 120


class Supervisor:
    def __init__(self, nodes):
        self._nodes, self._is_over = nodes, threading.Event()
        self._thread = threading.Thread(target=self._watch, name="supervisor")
        # A process's exit code is read from a pipe, and so by one thread at a time.
        self._lock = threading.Lock()
        self.segfaults = 0

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_over.set()
        self._thread.join()

    def _watch(self):
        while not self._is_over.wait(_LOOK_SECONDS):
            for node in self._nodes:
                if (code := self._code_of(node.process)) is not None:
                    self.segfaults += code == -signal.SIGSEGV
                    node.launch()

    def _code_of(self, process):
        with self._lock:
            return process.poll()

    def send(self, node, number):
        """Signal the process of a node that serves, and give that process."""
        self.wait_serving(node)
        with self._lock:
            (process := node.process).send_signal(number)
        return process

    def thaw(self, process):
        with self._lock:
            process.send_signal(signal.SIGCONT)

    def wait_ended(self, process):
        wait_until(lambda: self._code_of(process) is not None, "a node to exit", _START_SECONDS)
        return self._code_of(process)

    def wait_serving(self, node):
        """One that finds Postgres away, or takes a run that crashes, exits as it starts."""

        def serves():
            try:
                return node.http.get("/healthz").is_success
            except httpx.TransportError:
                return False

        wait_until(serves, f"{node.url} to serve", _START_SECONDS)
