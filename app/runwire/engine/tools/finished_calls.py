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

from runwire.engine.internals.configs import TaskAttempt, attempt_of, number_subgraphs
from runwire.engine.internals.namespaces import graph_namespace_of, task_namespace_in
from runwire.engine.internals.siblings import Siblings
from runwire.engine.messages import broken
from runwire_protocol.values import digest, to_json


class _UnderWay(NamedTuple):
    call_id: str
    task: str
    subgraphs: list[int]


_under_way: ContextVar[_UnderWay | None] = ContextVar("runwire_call", default=None)


def call_under_way(config: Mapping[str, Any]) -> str | None:
    """Give the id of the call that a `ToolNode` is making here, in this config's own task."""
    call, task = _under_way.get(), task_namespace_in(config["metadata"]) or ""
    return call.call_id if call and call.task == task else None


class FinishedCall(NamedTuple):
    key: str
    task: str
    """The namespace of the task that made it."""
    output: Any
    subgraphs: list[int]
    """LangGraph numbers the graphs that a task runs. Another call must not get these numbers."""


class _CallsOfAttempt(NamedTuple):
    task_attempt: TaskAttempt
    made: Counter[str]
    """How often it has made each call."""


class FinishedCalls:
    """It is called from the tools' own threads."""

    def __init__(
        self,
        store: Callable[[FinishedCall], None],
        astore: Callable[[FinishedCall], Awaitable[None]],
    ) -> None:
        self._store, self._astore = store, astore
        self._finished: dict[str, FinishedCall] = {}
        self._subgraphs: dict[str, set[int]] = {}
        """By task, the numbers of the subgraphs that its finished calls have run."""
        self._attempts: dict[str, _CallsOfAttempt] = {}
        self._siblings = Siblings()
        self._lock = threading.Lock()

    def add(self, finished: FinishedCall) -> None:
        self._finished[finished.key] = finished
        self._subgraphs.setdefault(finished.task, set()).update(finished.subgraphs)

    def clear(self) -> None:
        self._finished, self._subgraphs, self._attempts = {}, {}, {}

    def run(
        self, call: Mapping[str, Any], config: Mapping[str, Any], make: Callable[[], Any]
    ) -> Any:
        if broken.is_stand_in(call):
            return broken.result_of(call["id"], "length")
        key, task = self._key_and_task(call, config)
        if key in self._finished:
            return self._finished[key].output
        with _making(call["id"], task) as subgraphs:
            finished = FinishedCall(key, task, make(), subgraphs)
        self.add(finished)
        self._store(finished)
        return finished.output

    async def arun(
        self, call: Mapping[str, Any], config: Mapping[str, Any], make: Callable[[], Awaitable[Any]]
    ) -> Any:
        if broken.is_stand_in(call):
            return broken.result_of(call["id"], "length")
        key, task = self._key_and_task(call, config)
        if key in self._finished:
            return self._finished[key].output
        async with self._siblings.among(graph_namespace_of(task)):
            with _making(call["id"], task) as subgraphs:
                finished = FinishedCall(key, task, await make(), subgraphs)
            self.add(finished)
            await self._astore(finished)
        return finished.output

    def _key_and_task(self, call: Mapping[str, Any], config: Mapping[str, Any]) -> tuple[str, str]:
        """Give a call's key and its task's namespace.

        A node that makes the same call twice means to, so each time has a key of its own.
        """
        task = task_namespace_in(config["metadata"]) or ""
        task_attempt = attempt_of(config)
        alike = digest([task, call["id"], call["name"], to_json(call["args"])])
        with self._lock:
            attempt = self._attempts.get(task)
            if attempt is None or attempt.task_attempt is not task_attempt:
                attempt = self._attempts[task] = _CallsOfAttempt(task_attempt, Counter())
                self._reserve_subgraph_numbers(task, task_attempt)
            attempt.made[alike] += 1
            return f"{alike}-{attempt.made[alike]}", task

    def _reserve_subgraph_numbers(self, task: str, task_attempt: TaskAttempt) -> None:
        """Keep the numbers of finished calls' subgraphs from the calls that are made again."""
        taken = self._subgraphs.get(task, set()).copy()

        def next_number(count: Callable[[], int]) -> int:
            number = next(number for number in iter(count, None) if number not in taken)
            if (call := _under_way.get()) is not None:
                call.subgraphs.append(number)
            return number

        number_subgraphs(task_attempt, next_number)


@contextlib.contextmanager
def _making(call_id: str, task: str) -> Iterator[list[int]]:
    subgraphs: list[int] = []
    token = _under_way.set(_UnderWay(call_id, task, subgraphs))
    try:
        yield subgraphs
    finally:
        _under_way.reset(token)
