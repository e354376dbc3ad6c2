"""Servers that a test may crash, freeze or drain."""

import signal
from functools import partial

from tests.faults import crash_points
from tests.support.graphs import targets
from tests.support.server import Server
from tests.support.waiting import PATIENCE_SECONDS, wait_until

LEASE_SECONDS = 2
_OWN_GRAPHS = (
    *("one_node", "sharing", "task_per_call", "limited"),
    *("calling", "remembering", "remembering_batched", "before_inside"),
    *("shop", "shop_inside"),
)
TARGETS = [
    *targets("chat", "blocking", "nested", "before", "batched", "nested_batched", "fanout"),
    *targets("quote", "late_quote"),
    *(f"{name}=tests.faults.graphs:{name}" for name in _OWN_GRAPHS),
]


class Node(Server):
    """`crash` is a `(moment, point)` of `crash_points`, at which the process kills itself.

    `prepare` is any other function for the process to call first.
    """

    def __init__(
        self, database, folder, role, crash=None, prepare=None, targets=TARGETS, **settings
    ):
        defaults = {"lease_seconds": LEASE_SECONDS, "poll_seconds": 0.25, "heartbeat_seconds": 0.5}
        super().__init__(targets, database, folder, role, **defaults | settings)
        self.prepare = partial(crash_points.install, *crash) if crash else prepare

    def wait_killed(self):
        assert self.process.wait(PATIENCE_SECONDS) == -signal.SIGKILL

    def wait_logged(self, text):
        wait_until(lambda: text in self.log_path.read_text(), f"{text!r} in the log")

    def begin_drain(self):
        """Send SIGTERM, and wait until the node says that it is not ready."""
        self.process.terminate()
        wait_until(lambda: self.http.get("/readyz").status_code == 503, "the node to be unready")

    def did(self, chat, kind):
        """The values of the probe's records of one kind that this process made."""
        mine = [record for record in chat.probe.records() if record["pid"] == self.process.pid]
        return [record["value"] for record in mine if record["kind"] == kind]
