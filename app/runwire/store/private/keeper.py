"""Starts the private Postgres again when it has died. Every process that uses it does so."""

import fcntl
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runwire.errors import SetupError
from runwire.store.private.home import Home
from runwire.store.private.postgres import bring_up, home_in, private_postgres

logger = logging.getLogger(__name__)

_LOOK_SECONDS = 0.25
_LONGEST_REST_SECONDS = 8


@contextmanager
def kept_running(data_dir: Path) -> Iterator[str]:
    """As `private_postgres`, with a thread that watches it, whatever the event loop is doing."""
    with private_postgres(data_dir) as conninfo:
        leaving = threading.Event()
        arguments = (home_in(data_dir), leaving)
        keeper = threading.Thread(
            target=_keep, args=arguments, name="runwire-postgres-keeper", daemon=True
        )
        keeper.start()
        try:
            yield conninfo
        finally:
            leaving.set()
            keeper.join()


def _keep(home: Home, leaving: threading.Event) -> None:
    rest_seconds = _LOOK_SECONDS
    while not leaving.wait(rest_seconds):
        try:
            if not home.is_in_service():
                _restart(home, leaving)
            rest_seconds = _LOOK_SECONDS
        except (SetupError, OSError) as error:
            rest_seconds = min(2 * rest_seconds, _LONGEST_REST_SECONDS)
            logger.error("%s Trying again in %g s.", error, rest_seconds)


def _restart(home: Home, leaving: threading.Event) -> None:
    # An empty cluster in its place would have no tables, and would hide the loss.
    if not home.cluster.exists() or Home(home.path).scratch != home.scratch:
        raise SetupError(f"The data in {home.cluster} is gone. Put it back, or restart Runwire.")
    with home.lock("gate", fcntl.LOCK_EX) as gate:
        try:
            if not home.is_in_service():  # Another process may have been first.
                logger.warning("The private Postgres has stopped, and is started again.")
                bring_up(home, leaving)
        finally:
            # Closing would not release it if a graph has forked meanwhile.
            fcntl.flock(gate, fcntl.LOCK_UN)
