"""The calls that a `ToolNode` has finished in the step that is under way.

A `ToolNode` is one task, however many calls it makes. If one of them pauses or fails, or the worker
dies, LangGraph makes them all again. So each result is stored with the checkpoint as it comes, and
given again when the step repeats.
"""

import contextlib
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from runwire.engine.internals.private import CONFIG_KEY_SCRATCHPAD, number_subgraphs
from runwire.engine.internals.siblings import Siblings
from runwire_protocol.values import digest, to_json


class _UnderWay(NamedTuple):
    call_id: str
    task: str
    subgraphs: list[int]


_under_way: ContextVar[_UnderWay | None] = ContextVar("runwire_call", default=None)


def call_under_way(config: Mapping[str, Any]) -> str | None:
    """Give the id of the call that a `ToolNode` is making here, in this config's own task."""
    call, task = _under_way.get(), config["metadata"].get("langgraph_checkpoint_ns", "")
    return call.call_id if call and call.task == task else None


class FinishedCall(NamedTuple):
    key: str
    task: str
    """The namespace of the task that made it."""
    output: Any
    subgraphs: list[int]
    """LangGraph numbers the graphs that a task runs. Another call must not get these numbers."""


class _Attempt(NamedTuple):
    scratchpad: object
    made: Counter[str]


class FinishedCalls:
    """It is called from the tools' own threads."""

    def __init__(self, store: Callable[[FinishedCall], None]) -> None:
        self._store = store
        self._finished: dict[str, FinishedCall] = {}
        self._attempts: dict[str, _Attempt] = {}
        self._siblings = Siblings()
        self._naming = threading.Lock()

    def add(self, finished: FinishedCall) -> None:
        self._finished[finished.key] = finished

    def clear(self) -> None:
        self._finished, self._attempts = {}, {}

    def run(
        self, call: Mapping[str, Any], config: Mapping[str, Any], make: Callable[[], Any]
    ) -> Any:
        key, task = self._name(call, config)
        if key in self._finished:
            return self._finished[key].output
        with _making(call["id"], task) as subgraphs:
            return self._finish(FinishedCall(key, task, make(), subgraphs))

    async def arun(
        self, call: Mapping[str, Any], config: Mapping[str, Any], make: Callable[[], Awaitable[Any]]
    ) -> Any:
        key, task = self._name(call, config)
        if key in self._finished:
            return self._finished[key].output
        async with self._siblings.among(task.rpartition("|")[0]):
            with _making(call["id"], task) as subgraphs:
                return self._finish(FinishedCall(key, task, await make(), subgraphs))

    def _finish(self, finished: FinishedCall) -> Any:
        self.add(finished)
        self._store(finished)
        return finished.output

    def _name(self, call: Mapping[str, Any], config: Mapping[str, Any]) -> tuple[str, str]:
        """A node that makes the same call twice means to, so each time has a key of its own."""
        task = config["metadata"].get("langgraph_checkpoint_ns", "")
        scratchpad = config["configurable"].get(CONFIG_KEY_SCRATCHPAD)
        alike = digest([task, call["id"], call["name"], to_json(call["args"])])
        with self._naming:
            attempt = self._attempts.get(task)
            if attempt is None or attempt.scratchpad is not scratchpad:
                attempt = self._attempts[task] = _Attempt(scratchpad, Counter())
                self._spare_subgraphs(task, scratchpad)
            attempt.made[alike] += 1
            return f"{alike}-{attempt.made[alike]}", task

    def _spare_subgraphs(self, task: str, scratchpad: object) -> None:
        calls = [call for call in list(self._finished.values()) if call.task == task]
        taken = {number for call in calls for number in call.subgraphs}

        def next_number(count: Callable[[], int]) -> int:
            number = next(number for number in iter(count, None) if number not in taken)
            if (call := _under_way.get()) is not None:
                call.subgraphs.append(number)
            return number

        number_subgraphs(scratchpad, next_number)


@contextlib.contextmanager
def _making(call_id: str, task: str) -> Iterator[list[int]]:
    subgraphs: list[int] = []
    token = _under_way.set(_UnderWay(call_id, task, subgraphs))
    try:
        yield subgraphs
    finally:
        _under_way.reset(token)
