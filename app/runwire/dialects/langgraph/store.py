"""`client.store`, over the caller's memories."""

from typing import Annotated, Any, Literal, NotRequired

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from runwire.api.common import json_response
from runwire.api.openapi import NO_CONTENT, gives, gives_any, takes
from runwire.api.routes.memories import TheMemories
from runwire.dialects.langgraph.errors import Body, not_served
from runwire.dialects.langgraph.listing import answer_with
from runwire.errors import Refusal
from runwire.runs.reading.paging import Page
from runwire_protocol import responses
from runwire_protocol.values import Json

router = APIRouter(prefix="/store")

_MOST_AT_ONCE = 1000
_Path = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
_Labels = Annotated[tuple[str, ...], Field(max_length=1000)]


class Address(Body):
    namespace: _Labels
    key: str


class NewItem(Address):
    value: Json
    index: Literal[False] | Annotated[list[_Path], Field(max_length=20)] | None = None
    ttl: float | None = Field(default=None, gt=0, strict=True)
    """Minutes until it expires, in place of the default. `null` is for ever."""


class _Paged(Body):
    limit: int = Field(default=10, ge=1)
    offset: int = Field(default=0, ge=0, lt=2**31)

    @property
    def page(self) -> Page:
        return Page(min(self.limit, _MOST_AT_ONCE))

    def check_is_whole(self, next_cursor: str | None) -> None:
        """A script may ask for all with a huge limit, and must not take a part for that."""
        if next_cursor and self.limit > _MOST_AT_ONCE:
            raise not_served(f"a `limit` over {_MOST_AT_ONCE}", "Go on with `offset`.")


class ItemSearch(_Paged):
    namespace_prefix: _Labels = ()
    filter: Json | None = None
    query: str | None = Field(default=None, max_length=8000)
    refresh_ttl: bool | None = None


class NamespaceSearch(_Paged):
    prefix: _Labels = ()
    suffix: _Labels = ()
    max_depth: int | None = Field(default=None, ge=1, le=1000)
    limit: int = Field(default=100, ge=1)


class StoreItem(TypedDict):
    namespace: list[str]
    key: str
    value: Any
    created_at: str
    updated_at: str
    score: NotRequired[float | None]


class StoreItems(TypedDict):
    items: list[StoreItem]


class StoreNamespaces(TypedDict):
    namespaces: list[list[str]]


def _item(memory: responses.Memory) -> StoreItem:
    return {
        "namespace": memory["namespace"],
        "key": memory["key"],
        "value": memory["value"],
        "created_at": memory["createdAt"].replace("Z", "+00:00"),
        "updated_at": memory["updatedAt"].replace("Z", "+00:00"),
    }


@router.put(
    "/items", status_code=204, openapi_extra=takes("NewStoreItem", NewItem), responses=NO_CONTENT
)
async def put_item(request: Request, memories: TheMemories) -> Response:
    """Store an item, in place of any that has its namespace and key."""
    item = await NewItem.read(request)
    if item.namespace[:1] in ((), ("langgraph",)):
        message = "A namespace has at least one label, and its first is not `langgraph`."
        raise Refusal(400, "invalid_namespace", message)
    ttl: float | Literal["default"] | None = "default"
    if "ttl" in item.model_fields_set:
        ttl = item.ttl
    await memories.put(item.namespace, item.key, item.value, item.index, ttl)
    return Response(status_code=204)


@router.get("/items", responses=gives_any("StoreItemOrNone", TypeAdapter(StoreItem | None)))
async def get_item(
    memories: TheMemories,
    namespace: Annotated[str, Query(max_length=2000)],
    key: str,
    refresh_ttl: bool | None = None,
) -> Response:
    """One item, or `null`. The namespace's labels are joined by dots."""
    try:
        memory = await memories.get(tuple(namespace.split(".")), key, refresh_ttl)
    except Refusal as refusal:
        if refusal.code != "memory_not_found":
            raise
        return answer_with(None)
    return json_response(_item(memory))


@router.delete(
    "/items", status_code=204, openapi_extra=takes("StoreAddress", Address), responses=NO_CONTENT
)
async def delete_item(request: Request, memories: TheMemories) -> Response:
    """Delete an item, if there is one."""
    address = await Address.read(request)
    await memories.delete(address.namespace, address.key)
    return Response(status_code=204)


@router.post(
    "/items/search", openapi_extra=takes("ItemSearch", ItemSearch), responses=gives(StoreItems)
)
async def search_items(request: Request, memories: TheMemories) -> Response:
    """The items in and below a namespace: the newest first, or the nearest in meaning."""
    asked = await ItemSearch.read(request)
    # As in a graph, a store with no index ranks nothing, and gives no score.
    query = asked.query if memories.has_index else None
    found = await memories.search(
        asked.namespace_prefix, asked.page, query, asked.filter, asked.refresh_ttl, asked.offset
    )
    asked.check_is_whole(found["nextCursor"])
    items: list[StoreItem] = [{**_item(one), "score": one["score"]} for one in found["memories"]]
    return json_response(StoreItems(items=items))


@router.post(
    "/namespaces",
    openapi_extra=takes("NamespaceSearch", NamespaceSearch),
    responses=gives(StoreNamespaces),
)
async def list_store_namespaces(request: Request, memories: TheMemories) -> Response:
    """The namespaces that have an item, in order. A label `*` stands for any."""
    asked = await NamespaceSearch.read(request)
    found = await memories.namespaces(
        asked.prefix, asked.suffix, asked.max_depth, asked.page, asked.offset
    )
    asked.check_is_whole(found["nextCursor"])
    return json_response(StoreNamespaces(namespaces=found["namespaces"]))
