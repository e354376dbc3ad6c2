"""Two nodes on one database, so that readers and commands are far from the run by default."""

from contextlib import ExitStack

from tests.support.graphs import TARGETS
from tests.support.server import Server


class Cluster:
    """`api` runs no graph. `worker` has the role `all`, so it serves the routes too."""

    def __init__(self, database, folder, targets=TARGETS, **settings):
        self.database = database
        self.api = Server(targets, database, folder, "api", **settings)
        self.worker = Server(targets, database, folder, "all", **settings)
        self.nodes = [self.api, self.worker]

    def __enter__(self):
        with ExitStack() as stack:
            for node in self.nodes:
                stack.callback(node.close)
            self.start()
            self._closing = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._closing.close()

    def start(self):
        for node in self.nodes:
            node.launch()
        for node in self.nodes:
            node.wait_ready()

    def restart(self):
        """Have a moment with no process at all."""
        for node in self.nodes:
            node.stop()
        self.start()
