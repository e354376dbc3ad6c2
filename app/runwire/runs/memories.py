"""Reading and managing one's own memories from outside a run.

It may use the engine and the node's services.

Invariant: a shared namespace is for operators alone. A graph may keep there what it learns from
everyone, and whatever one user wrote there would be in the prompts of all the others.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field, TypeAdapter

from runwire.engine.memory.direct import Direct, Search, check_namespace, has_own_store
from runwire.engine.memory.places import Namespace, namespace_in
from runwire.engine.memory.values import decode_value
from runwire.errors import Refusal, no_such
from runwire.runs.reading.paging import NUMBER, Page
from runwire.runs.services.node import Node
from runwire.runs.services.permits import authorize, authorize_agent
from runwire.runs.shapes import timestamp
from runwire.store.memories import Place, Stored
from runwire.store.memory_vectors import Paths
from runwire_protocol import responses
from runwire_protocol.values import Json, encode, to_json

MOST_ADDRESS_BYTES = 2000
"""Postgres can index little more."""

_Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_PLACE: TypeAdapter[Place] = TypeAdapter(tuple[AwareDatetime, _Text, _Text])
_NAMESPACE: TypeAdapter[Namespace] = TypeAdapter(tuple[_Text, ...])


async def memories_of(node: Node, agent_name: str | None) -> "Memories":
    """Give the caller's memories as that agent sees them, or else as all agents do."""
    agents = list(node.agents.values())
    if agent_name is not None:
        if agent_name not in node.agents:
            raise no_such("agent")
        await authorize_agent(node, agent_name)
        agents = [node.agents[agent_name]]
        if has_own_store(agents[0]):
            raise Refusal(409, "own_store", "This agent keeps its memories in a store of its own.")
    is_operator = node.user is None or node.user.id in node.settings.operators
    return Memories(node, Direct(node.db, node.user_id, agents, is_operator), is_operator)


@dataclass(frozen=True)
class Memories:
    node: Node
    direct: Direct
    is_operator: bool

    @property
    def has_index(self) -> bool:
        return self.direct.has_index

    async def get(
        self, namespace: Namespace, key: str, refresh_ttl: bool | None = None
    ) -> responses.Memory:
        asked = await self._ask("get", namespace=namespace, key=key)
        row = await self.direct.get(*_address_in(asked), refresh_ttl)
        if row is None:
            raise no_such("memory")
        return _shown(row)

    async def search(
        self,
        namespace: Namespace,
        page: Page,
        query: str | None = None,
        wanted: Json | None = None,
        refresh_ttl: bool | None = None,
        offset: int = 0,
    ) -> responses.MemoryPage:
        """A ranking is paged by position, and a plain list by its last memory."""
        after = None if query else page.place(_PLACE)
        if query:
            offset += page.place(NUMBER) or 0
            self._charge()
        given = {"query": query, "filter": wanted, "limit": page.limit, "offset": offset}
        asked = await self._ask("search", namespace=namespace, **given)
        rows = await self.direct.search(
            Search(asked["namespace"], query, asked["filter"], page.rows_to_read, offset, after)
        )
        shown, cursor = page.cut(
            rows, lambda row: offset + page.limit if query else (row.updated_at, *row.address)
        )
        await self.direct.refresh(shown, refresh_ttl)
        return {"memories": [_shown(row) for row in shown], "nextCursor": cursor}

    async def namespaces(
        self, prefix: Namespace, suffix: Namespace, depth: int | None, page: Page, offset: int = 0
    ) -> responses.NamespacePage:
        check_namespace(suffix)
        given = {"suffix": suffix or None, "max_depth": depth, "limit": page.limit}
        asked = await self._ask("list_namespaces", namespace=prefix or None, offset=offset, **given)
        after = page.place(_NAMESPACE) or ()
        found = await self.direct.namespaces(
            asked["namespace"], suffix, depth, page.rows_to_read, after, offset
        )
        shown, cursor = page.cut(found, lambda namespace: namespace)
        return {"namespaces": [list(namespace) for namespace in shown], "nextCursor": cursor}

    async def put(
        self,
        namespace: Namespace,
        key: str,
        value: Any,
        paths: Paths = None,
        ttl: float | Literal["default"] | None = "default",
    ) -> None:
        self._charge()
        self.node.settings.check("max_memory_bytes", len(encode(value)))
        asked = await self._ask("put", namespace=namespace, key=key, value=value, index=paths)
        namespace, key = _address_in(asked)
        if namespace[0] == "langgraph":
            raise Refusal(422, "invalid_namespace", "LangGraph reserves that namespace.")
        await self._check_room(namespace, key)
        minutes = self.direct.config.ttl.default_ttl if ttl == "default" else ttl
        await self.direct.put(namespace, key, asked["value"], asked["index"], minutes)

    async def delete(self, namespace: Namespace, key: str) -> None:
        asked = await self._ask("delete", namespace=namespace, key=key)
        await self.direct.delete(*_address_in(asked))

    async def _ask(self, action: str, **value: Any) -> Json:
        """Give the request as the project's handler has left it, which may move its namespace."""
        await authorize(self.node, "store", action, value)
        value["namespace"] = namespace = tuple(value["namespace"] or ())
        check_namespace(namespace)
        if self.direct.config.shares(namespace) and not self.is_operator:
            raise Refusal(403, "forbidden", "That namespace is shared, so it is for operators.")
        return value

    def _charge(self) -> None:
        self.node.pace.charge(self.node.user_id or "", self.node.settings)

    async def _check_room(self, namespace: Namespace, key: str) -> None:
        """A memory that replaces another needs no room, so a repeat is never refused."""
        if self.node.user is None or self.direct.config.shares(namespace):
            return
        most = self.node.settings.max_user_memories
        is_full = await self.direct.count_own(most) >= most
        if is_full and not await self.direct.get(namespace, key, refresh_ttl=False):
            raise self.node.settings.refusal("max_user_memories")


def _address_in(asked: Json) -> tuple[Namespace, str]:
    namespace, key = asked["namespace"], asked["key"]
    if not namespace:
        raise Refusal(422, "invalid_namespace", "A memory's namespace has at least one label.")
    if "\0" in key or len(".".join([*namespace, key]).encode()) > MOST_ADDRESS_BYTES:
        message = f"A key has no NUL, and with its namespace at most {MOST_ADDRESS_BYTES} bytes."
        raise Refusal(422, "invalid_key", message)
    return namespace, key


def _shown(row: Stored) -> responses.Memory:
    return {
        "namespace": list(namespace_in(row.prefix)),
        "key": row.key,
        "value": to_json(decode_value(row.value)),
        "createdAt": timestamp(row.created_at),
        "updatedAt": timestamp(row.updated_at),
        "expiresAt": timestamp(row.expires_at) if row.expires_at else None,
        "score": row.score,
    }
