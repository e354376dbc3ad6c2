"""The part of a graph's memory that no checkpoint has, and that another worker may be given."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, TypedDict


class Kept(TypedDict):
    last_step: int
    counters: list[list[Any]]
    """Each has the fields of an `Untracked`."""


@dataclass
class Unstored:
    by_checkpoint: dict[str, Kept] = field(default_factory=dict)
    """For the newest checkpoint of the root graph, and of each subgraph in its step."""

    def add(self, checkpoint_id: str, last_step: int, counters: list[list[Any]]) -> None:
        kept = self.by_checkpoint.setdefault(checkpoint_id, Kept(last_step=last_step, counters=[]))
        kept["counters"] += counters

    def forget(self, checkpoint_ids: Collection[str]) -> None:
        for checkpoint_id in checkpoint_ids:
            self.by_checkpoint.pop(checkpoint_id, None)
