"""A graph's snapshots as screened JSON, in LangGraph's own terms."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.types import Interrupt, PregelTask, StateSnapshot

from runwire.engine.checkpoints.format import STORED_BY_RUN
from runwire.engine.internals.checkpoints import own_metadata, root_checkpoint_id
from runwire.engine.showing.screen import Screen
from runwire_protocol.values import Json, to_json

_PLACE = ("checkpoint_id", "thread_id", "checkpoint_ns", "checkpoint_map")


class Question(NamedTuple):
    """An interrupt that is open."""

    id: str
    """What `Command(resume=...)` knows it by."""
    value: Any
    place: str = ""
    """It has the id of the task that asked, and of those around that one."""


class Task(TypedDict):
    id: str
    name: str
    path: list[Any]
    error: str | None
    interrupts: list[Json]
    checkpoint: Json | None
    """Where its subgraph's state is, unless that is in `state`."""
    state: "State | None"
    result: Any


class State(TypedDict):
    values: Any
    next: list[str]
    tasks: list[Task]
    metadata: Json | None
    created_at: str | None
    checkpoint: Json | None
    parent_checkpoint: Json | None
    interrupts: list[Json]
    checkpoint_id: str | None
    parent_checkpoint_id: str | None


def id_of(snapshot: StateSnapshot) -> str | None:
    return snapshot.config["configurable"].get("checkpoint_id")


def metadata_in(stored: Mapping[str, Any]) -> Json:
    """An imported checkpoint may have its run's config there too, with its secrets."""
    return own_metadata(stored) | (
        {"run_id": stored[STORED_BY_RUN]} if STORED_BY_RUN in stored else {}
    )


def with_step_of(snapshot: StateSnapshot, other: StateSnapshot) -> StateSnapshot:
    """Give the snapshot with the other's tasks, of which those that have no result are next."""
    unfinished = tuple(task.name for task in other.tasks if task.result is None)
    return snapshot._replace(next=unfinished, tasks=other.tasks)


class Shaper:
    def __init__(self, screen: Screen, newest_id: str | None, asked: Sequence[Question]) -> None:
        """`newest_id` is the root checkpoint at which the thread stands, with `asked` open."""
        self._screen, self._newest_id, self._asked = screen, newest_id, asked

    def state(self, snapshot: StateSnapshot) -> State:
        checkpoint, parent = _place(snapshot.config), _place(snapshot.parent_config)
        namespace = checkpoint.get("checkpoint_ns", "") if checkpoint else ""
        interrupts = self._interrupts(snapshot, bool(namespace))
        tasks = [self._task(task, interrupts[task.id], namespace) for task in snapshot.tasks]
        return {
            "values": self._screen.state(snapshot.values, namespace),
            "next": list(snapshot.next),
            "tasks": tasks,
            "metadata": None if snapshot.metadata is None else metadata_in(snapshot.metadata),
            "created_at": snapshot.created_at,
            "checkpoint": checkpoint,
            "parent_checkpoint": parent,
            "interrupts": [one for task in tasks for one in task["interrupts"]],
            "checkpoint_id": id_of(snapshot),
            "parent_checkpoint_id": parent.get("checkpoint_id") if parent else None,
        }

    def _task(self, task: PregelTask, interrupts: Sequence[Interrupt], namespace: str) -> Task:
        inner = task.state
        return {
            "id": task.id,
            "name": task.name,
            "path": to_json(task.path),
            "error": None if task.error is None else _kind_of(task.error),
            "interrupts": [self._interrupt(one) for one in interrupts],
            "checkpoint": None if isinstance(inner, StateSnapshot) else _place(inner),
            "state": self.state(inner) if isinstance(inner, StateSnapshot) else None,
            "result": None if task.result is None else self._screen.state(task.result, namespace),
        }

    def _interrupt(self, interrupt: Interrupt) -> Json:
        shown = {"id": interrupt.id, "value": self._screen.question(interrupt.value)}
        schema = interrupt.response_schema
        return shown if schema is None else shown | {"response_schema": to_json(schema)}

    def _interrupts(self, snapshot: StateSnapshot, is_inner: bool) -> dict[str, list[Interrupt]]:
        """Give them by task. The newest checkpoint does not know which of its own are open."""
        tasks = snapshot.tasks
        root_id = root_checkpoint_id(snapshot.metadata or {}) if is_inner else id_of(snapshot)
        if root_id != self._newest_id:
            return {task.id: list(task.interrupts) for task in tasks}
        by_task: dict[str, list[Interrupt]] = {task.id: [] for task in tasks}
        stored = {one.id: (task, one) for task in tasks for one in task.interrupts}
        unfinished = [task for task in tasks if task.result is None]
        for question in self._asked:
            asker, as_stored = stored.get(question.id, (None, None))
            asker = asker or next((task for task in tasks if task.id in question.place), None)
            if asker is None and not is_inner:
                asker = next(iter(unfinished), None)
            if asker:
                schema = as_stored.response_schema if as_stored else None
                asked = Interrupt(question.value, question.id, response_schema=schema)
                by_task[asker.id].append(asked)
        return by_task


def _place(config: RunnableConfig | None) -> Json | None:
    where = config["configurable"] if config else None
    return where and {key: where[key] for key in _PLACE if key in where}


def _kind_of(error: object) -> str:
    """An error's text may quote a prompt or a key. It is stored as its `repr`."""
    text = error if isinstance(error, str) else repr(error)
    named = re.match(r"\w+(?=\()", text)
    return f"{named[0] if named else 'Exception'}()"
