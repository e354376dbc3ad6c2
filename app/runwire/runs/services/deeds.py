"""What a caller is about to do to a thread or a schedule, as a project's handlers are told."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from runwire.errors import Refusal, no_such
from runwire.runs.services.handlers import Resource
from runwire.runs.services.node import Node
from runwire.runs.services.permits import Permit, as_id, authorize, authorize_agent
from runwire.store import threads
from runwire.store.metadata import Condition
from runwire_protocol.values import Json, canonical, to_json


class _Offered(dict[str, Any]):
    """Notes the keys that are written, since a client may have guessed a handler's value."""

    def __init__(self, metadata: Json) -> None:
        super().__init__(metadata)
        self.written: set[str] = set()

    def __setitem__(self, key: str, value: Any) -> None:
        self.update({key: value})

    def update(self, *args: Any, **kwargs: Any) -> None:
        changes = dict(*args, **kwargs)
        self.written.update(changes)
        super().update(changes)

    def pop(self, key: str, *default: Any) -> Any:
        self.written.add(key)
        return super().pop(key, *default)


@dataclass
class Deed:
    action: Literal["create", "create_run", "update", "delete", "search"]
    value: Json = field(default_factory=dict)
    """Fields of the handler's `value`. Once the handler is asked, it is all that it has left."""
    metadata: Json = field(default_factory=dict)
    """What the client gives. Once the handler is asked, it is as the handler has left it."""
    resource: Resource = "threads"
    stamped: set[str] = field(default_factory=set)
    """The keys of the metadata that the handler has set or removed."""
    keeps_nulls: bool = False
    """`None` in the metadata is a value like any other, and removes no key."""

    input: Any = None
    """What a run is to give the graph."""
    context: Json = field(default_factory=dict)
    """The context that the client has set for a run."""
    imposed: Json = field(default_factory=dict)
    """What the handler has set in that context, or in the run's `configurable`."""
    permits: Sequence[Permit] = ()
    """Those that must all cover the thread. There are none until the handlers have been asked."""

    @property
    def stamps(self) -> Json:
        return {key: value for key, value in self.metadata.items() if key in self.stamped}

    async def ask(self, node: Node, **fields: object) -> Permit:
        if node.handlers is None:
            return Permit(node.user_id)
        given, copied = self.metadata, copy.deepcopy(self.metadata)
        offered = _Offered(copied)
        self.value = value = {**fields, **self.value, "metadata": offered}
        permit = await authorize(node, self.resource, self.action, value)
        left = dict(value.get("metadata") or {})
        self.metadata = to_json(left)
        self.stamped = {str(key) for key in offered.written} | {
            str(key)
            for key in left.keys() | given.keys()
            if left.get(key) is not copied.get(key) or left.get(key) != given.get(key)
        }
        return permit

    def check_keeps(self, stamps: Json) -> None:
        """Refuse a client's change to what handlers have set before, once they have been asked."""
        for key in sorted((stamps.keys() & self.metadata.keys()) - self.stamped):
            if canonical(self.metadata[key]) != canonical(stamps[key]):
                message = f"The project's `auth` has set {key!r}, so a client cannot change it."
                raise Refusal(403, "forbidden", message)

    def narrowed(self, permit: Permit) -> Permit:
        """A handler that lets all pass may still narrow a search, by writing to its metadata."""
        if permit.conditions is None or permit.conditions:
            return permit
        return replace(permit, conditions=[Condition(*stamp) for stamp in self.stamps.items()])

    async def ask_to_run(self, node: Node, **fields: object) -> Permit:
        told = {"command": None, **self.value.pop("kwargs", {}), "input": self.input}
        kwargs = copy.deepcopy(told | {"context": self.context})
        kwargs.setdefault("config", {})["configurable"] = copy.deepcopy(self.context)
        permit = await self.ask(node, **fields, run_id=None, status="pending", kwargs=kwargs)
        kwargs = self.value.get("kwargs") or {}
        for name in ("input", "command"):
            if kwargs.get(name) != told[name]:
                message = f"The project's `auth` has changed the run's {name}, which it may not."
                raise Refusal(403, "forbidden", message)
        for left in ((kwargs.get("config") or {}).get("configurable"), kwargs.get("context")):
            self.imposed |= _changes_from(self.context, to_json(left or {}))
        return permit


def _changes_from(before: Json, after: Json) -> Json:
    """A key that is gone is `None`."""
    keys = before.keys() | after.keys()
    return {key: after.get(key) for key in keys if after.get(key) != before.get(key)}


async def authorize_deed(node: Node, thread_id: str, agent: str | None, deed: Deed) -> None:
    """Get its permits, unless it has them. `agent` is the thread's, if that is known."""
    deed.permits = deed.permits or await _permits_for(node, thread_id, agent, deed)


async def _permits_for(node: Node, thread_id: str, agent: str | None, deed: Deed) -> list[Permit]:
    """The answer to any change but a deletion shows the thread, so the caller must also read it."""
    if node.handlers is None or node.user is None:
        return [Permit(node.user_id)]
    fields: Json = {"thread_id": as_id(thread_id)}
    permits = []
    if deed.action != "delete":
        permits.append(await authorize(node, "threads", "read", dict(fields)))
    if deed.action != "create_run":
        return [*permits, await deed.ask(node, **fields)]
    agent = agent or await _agent_of(node, thread_id)
    if agent != threads.NO_AGENT:
        await authorize_agent(node, agent)
    return [*permits, await deed.ask_to_run(node, **fields, assistant_id=agent)]


async def _agent_of(node: Node, thread_id: str) -> str:
    if (thread := await threads.find(node.db, thread_id)) is None:
        raise no_such("thread")
    return thread.agent


async def permit_to_search(
    node: Node, wanted: Sequence[Condition] = (), **fields: object
) -> Permit:
    """`wanted` is the client's own filter, and `fields` are more of the handler's `value`."""
    search = Deed("search", metadata={one.key: one.value for one in wanted if not one.is_member})
    permit = await search.ask(node, **{"values": {}, "status": None, "offset": 0, **fields})
    return search.narrowed(permit)
