"""Threads with the values and interrupts of their graphs, and searching for them.

Invariant: a filter of values sees only what the caller is shown, so it tells of nothing else.
"""

from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass, field
from typing import Any

from runwire.errors import Refusal
from runwire.runs.reading.states import MadeRules, States
from runwire.runs.services.deeds import permit_to_search
from runwire.runs.services.node import Node
from runwire.store import standings
from runwire.store.metadata import Condition as Equality
from runwire.store.standings import Condition, Order, Reach, Standing, Wanted
from runwire_protocol.values import Json, canonical

__all__ = ["Condition", "Contents", "Order", "Search", "Standing", "Wanted", "contents_of", "has"]

MOST_READ = 1000
"""No index has a state's values, so a filter of them reads at most so many threads."""
_READ_AT_ONCE = 50


@dataclass(frozen=True)
class Contents:
    thread: Standing
    values: Any = None
    interrupts: dict[str, list[Json]] = field(default_factory=dict)
    """The open ones, by the root graph's task."""


async def contents_of(
    node: Node,
    thread: Standing,
    parts: Collection[str] = ("values", "interrupts"),
    made: MadeRules | None = None,
) -> Contents:
    """A thread whose agent this node does not serve has none."""
    is_asking = "interrupts" in parts and thread.status == "interrupted"
    is_read = thread.agent in node.agents and thread.record and (is_asking or "values" in parts)
    if not is_read or (states := await States.of(node, thread, made)) is None:
        return Contents(thread)
    state = await states.get() if is_asking else None
    tasks = state["tasks"] if state else []
    interrupts = {task["id"]: task["interrupts"] for task in tasks if task["interrupts"]}
    return Contents(thread, await states.values() if "values" in parts else None, interrupts)


def has(value: Any, wanted: Any) -> bool:
    """An object may have more keys than are wanted. Anything else must be equal."""
    if not isinstance(wanted, dict):
        return canonical(value) == canonical(wanted)
    return isinstance(value, dict) and all(
        key in value and has(value[key], item) for key, item in wanted.items()
    )


class Search:
    def __init__(self, node: Node, reach: Reach, wanted: Wanted, values: Json) -> None:
        self._node, self._reach, self._wanted, self._values = node, reach, wanted, values
        self._made: MadeRules = {}

    @classmethod
    async def permitted(cls, node: Node, wanted: Wanted, values: Json, **told: object) -> "Search":
        """`told` has more fields of the `value` that a project's handler gets."""
        asked = wanted.metadata | {key: value for key, value, _ in wanted.implied}
        conditions = [Equality(key, value) for key, value in asked.items()]
        permit = await permit_to_search(node, conditions, values=dict(values), **told)
        return cls(node, Reach(node.user_id, permit.conditions), wanted, values)

    async def count(self) -> int:
        if not self._values:
            return await standings.count(self._node.db, self._reach, self._wanted)
        return len([None async for _ in self._with_values("updated_at", rises=False)])

    async def page(
        self, order: Order, rises: bool, limit: int, offset: int, parts: Collection[str]
    ) -> tuple[list[Contents], bool]:
        """Give the threads with those `parts`, and tell whether more may follow."""
        if self._values:
            found = []
            async for thread in self._with_values(order, rises):
                found.append(thread)
                if len(found) == offset + limit:
                    break
            rows, has_more = found[offset:], len(found) == offset + limit
        else:
            rows = await self._rows(order, rises, limit + 1, offset)
            rows, has_more = rows[:limit], len(rows) > limit
        return [await self._contents(row, parts) for row in rows], has_more

    async def _rows(self, order: Order, rises: bool, limit: int, offset: int) -> list[Standing]:
        db = self._node.db
        return await standings.page(db, self._reach, self._wanted, order, rises, limit, offset)

    async def _contents(self, thread: Standing, parts: Collection[str]) -> Contents:
        """One thread that its graph can no longer read must not take the whole list away."""
        try:
            return await contents_of(self._node, thread, parts, self._made)
        except Refusal as refusal:
            if refusal.code not in ("agent_error", "thread_not_found"):
                raise
            return Contents(thread)

    async def _with_values(self, order: Order, rises: bool) -> AsyncIterator[Standing]:
        offset = 0
        while rows := await self._rows(order, rises, _READ_AT_ONCE, offset):
            if offset >= MOST_READ:
                message = (
                    f"Runwire does not serve a filter of `values` over more than {MOST_READ:,} "
                    "threads. Narrow it with `metadata`, `ids` or `status`."
                )
                raise Refusal(422, "not_served", message)
            for thread in rows:
                if has((await self._contents(thread, ["values"])).values, self._values):
                    yield thread
            offset += len(rows)
