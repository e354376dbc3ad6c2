"""For whom the project's own code acts when it calls the server from within the process.

Invariant: only a run's attempt, a request's call of a factory, or a request to the project's own
app makes an `Insider`. It is found through the context of their tasks and threads, so nothing that
is sent can name one. It has no rights once they are over.
"""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from runwire.identity import User

if TYPE_CHECKING:
    from runwire.runs.services.node import Node


@dataclass(slots=True)
class Insider:
    node: "Node"
    user: User | None
    thread_id: str | None = None
    """The thread whose run it is."""
    needs_user: bool = False
    """There are users, even if this node verifies none."""
    factories: tuple[str, ...] = ()
    """It is the factory of the last of these agents, and those of the others have led to it."""
    is_over: bool = False
    _hang_ups: set[Callable[[], None]] = field(default_factory=set)

    @contextlib.contextmanager
    def calling(self, hang_up: Callable[[], None]) -> Iterator[None]:
        """Note a call that is under way. It is for the node's event loop."""
        self._hang_ups.add(hang_up)
        self.node.calling_threads[hang_up] = self.thread_id
        if self.is_over:
            hang_up()
        try:
            yield
        finally:
            self._hang_ups.remove(hang_up)
            del self.node.calling_threads[hang_up]

    def end(self) -> None:
        self.is_over = True
        for hang_up in self._hang_ups:
            hang_up()


_current: ContextVar[Insider | None] = ContextVar("runwire_insider", default=None)


def current_insider() -> Insider | None:
    return _current.get()


@contextlib.contextmanager
def acting_as(insider: Insider) -> Iterator[None]:
    token = _current.set(insider)
    try:
        yield
    finally:
        _current.reset(token)
        insider.end()
