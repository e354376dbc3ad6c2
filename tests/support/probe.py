"""Files through which a test and the graph in a server process see each other.

The graph appends records of what it does, and waits at gates. The test reads the records,
and opens the gates. Each thread has a folder of its own, inside the server's.
"""

import asyncio
import hashlib
import json
import os
from pathlib import Path

from tests.support.waiting import PATIENCE_SECONDS, wait_until

EVERY_GATE = "every"
POLL_SECONDS = 0.01


class Probe:
    def __init__(self, folder, thread_id):
        self._folder = Path(folder, "probes", hashlib.sha256(thread_id.encode()).hexdigest())
        self._folder.mkdir(parents=True, exist_ok=True)
        self._records = self._folder / "records.jsonl"
        self._records.touch()

    def record(self, kind, value):
        line = json.dumps({"kind": kind, "value": value, "pid": os.getpid()}, default=repr)
        with self._records.open("ab", buffering=0) as records:
            records.write(f"{line}\n".encode())

    async def hold(self, gate):
        self.record("held", gate)
        try:
            while not self._is_open(gate):
                await asyncio.sleep(POLL_SECONDS)
        except asyncio.CancelledError:
            self.record("cancelled", gate)
            raise

    def block(self, gate):
        self.record("held", gate)
        wait_until(lambda: self._is_open(gate), f"the gate {gate}", seconds=120)

    def open(self, gate=EVERY_GATE):
        (self._folder / f"{gate}.open").touch()

    def close(self, gate):
        (self._folder / f"{gate}.open").unlink()

    def reached(self, gate, times=1, seconds=PATIENCE_SECONDS):
        """Wait until the graph is held at this gate."""
        wait_until(lambda: self.values("held").count(gate) >= times, f"the gate {gate}", seconds)

    def records(self):
        # The piece after the last newline may be half written.
        return [json.loads(line) for line in self._records.read_text().split("\n")[:-1]]

    def values(self, kind):
        """The values of one kind of record, oldest first.

        `input`: a model call's messages. `token`: a piece of text that the model produced.
        `ended`: a model call is over, for whatever reason. `tool`: `[name, arguments]`.
        `answer`: what `interrupt()` returned. `node`: a node's name. `state`: what the model's
        node was given. `held` and `cancelled`: a gate's name.
        """
        return [record["value"] for record in self.records() if record["kind"] == kind]

    @property
    def inputs(self):
        return self.values("input")

    @property
    def tools(self):
        return [tuple(value) for value in self.values("tool")]

    def _is_open(self, gate):
        return any((self._folder / f"{name}.open").exists() for name in (gate, EVERY_GATE))
