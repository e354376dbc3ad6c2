"""The part of a graph's memory that no checkpoint has, and that another worker may be given."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, TypedDict


class ErrorOutline(TypedDict):
    classes: list[list[str]]
    """The module and name of its class, and then of that one's bases."""
    args: list[Any]


class Kept(TypedDict):
    last_step: int
    counters: list[list[Any]]
    """Each has the fields of an `Untracked`."""
    errors: dict[str, ErrorOutline]
    """By task id, those that went to an error handler."""


@dataclass
class Unstored:
    by_checkpoint: dict[str, Kept] = field(default_factory=dict)
    """For the newest checkpoint of the root graph, and of each subgraph in its step."""

    def add(self, checkpoint_id: str, last_step: int, counters: list[list[Any]]) -> None:
        empty = Kept(last_step=last_step, counters=[], errors={})
        self.by_checkpoint.setdefault(checkpoint_id, empty)["counters"] += counters

    def add_error(self, checkpoint_id: str, task_id: str, error: ErrorOutline) -> None:
        self.by_checkpoint[checkpoint_id]["errors"][task_id] = error

    def forget(self, checkpoint_ids: Collection[str]) -> None:
        for checkpoint_id in checkpoint_ids:
            self.by_checkpoint.pop(checkpoint_id, None)
