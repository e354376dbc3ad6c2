"""The routes that search and count threads."""

import re
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from runwire.api.common import TheNode
from runwire.api.openapi import gives, takes
from runwire.dialects.langgraph.errors import Body, not_served
from runwire.dialects.langgraph.threads.shapes import (
    STATUSES,
    LangGraphThreadCount,
    LangGraphThreads,
    Status,
    thread_of,
)
from runwire.runs.assistants.assistant import id_of_agent
from runwire.runs.reading.thread_search import Contents, Order, Search, Wanted
from runwire.runs.services.node import Node
from runwire.runs.services.permits import as_id
from runwire_protocol.frames import Id
from runwire_protocol.values import Json, encode

router = APIRouter()

_Field = Literal[
    "thread_id",
    "created_at",
    "updated_at",
    "state_updated_at",
    "metadata",
    "config",
    "context",
    "status",
    "values",
    "interrupts",
]
_PATH = r"^(config|interrupts|metadata|values)(\.[^.\[\]]+|\[-?\d{1,9}\])*$"
_ORDERS: dict[str, Order] = {
    "thread_id": "id",
    "status": "condition",
    "created_at": "created_at",
    "updated_at": "updated_at",
    "state_updated_at": "state_updated_at",
}


class ThreadCount(Body):
    metadata: Json = Field(default_factory=dict)
    values: Json = Field(default_factory=dict)
    status: Status | None = None


class ThreadSearch(ThreadCount):
    ids: list[Id] = Field(default_factory=list, max_length=10_000)
    limit: int = Field(default=10, ge=1, le=1000)
    offset: int = Field(default=0, ge=0, lt=2**31)
    sort_by: Literal["thread_id", "status", "created_at", "updated_at", "state_updated_at"] = (
        "updated_at"
    )
    sort_order: Literal["asc", "desc"] = "desc"
    select: list[_Field] = Field(default_factory=list)
    extract: dict[str, Annotated[str, Field(pattern=_PATH, max_length=1000)]] = Field(
        default_factory=dict, max_length=10
    )


@router.post(
    "/threads/search",
    openapi_extra=takes("ThreadSearch", ThreadSearch),
    responses=gives(LangGraphThreads),
)
async def search(request: Request, node: TheNode) -> Response:
    """The caller's threads, by default the most recently active first."""
    body = await ThreadSearch.read(request)
    if "context" in body.select:
        raise not_served("`context` in `select`", "A run's context is sealed.")
    parts = {*(body.select or ("values", "interrupts"))}
    parts |= {_steps_of(path)[0] for path in body.extract.values()}
    told = {"ids": [*map(as_id, body.ids)] or None, "limit": body.limit, "offset": body.offset}
    searching = await _search(node, body, body.ids or None, told)
    found, has_more = await searching.page(
        _ORDERS[body.sort_by], body.sort_order == "asc", body.limit, body.offset, parts
    )
    end = body.offset + len(found)
    headers = {"X-Pagination-Total": str(end + has_more)}
    if has_more:
        headers["X-Pagination-Next"] = str(end)
    listed = encode([_listed(contents, body) for contents in found])
    return Response(listed, headers=headers, media_type="application/json")


@router.post(
    "/threads/count",
    openapi_extra=takes("ThreadCount", ThreadCount),
    responses=gives(LangGraphThreadCount),
)
async def count(request: Request, node: TheNode) -> Response:
    """How many of the caller's threads meet the filters."""
    searching = await _search(node, await ThreadCount.read(request), None, {"limit": 0})
    return Response(encode(await searching.count()), media_type="application/json")


async def _search(node: Node, body: ThreadCount, ids: list[str] | None, told: Json) -> Search:
    metadata, implied = dict(body.metadata), []
    if isinstance(metadata.get("graph_id"), str):
        name = metadata.pop("graph_id")
        implied.append(("graph_id", name, name if name and "\0" not in name else None))
    if isinstance(metadata.get("assistant_id"), str):
        given = metadata.pop("assistant_id")
        agent = next((name for name in node.agents if id_of_agent(name) == given), None)
        implied.append(("assistant_id", given, agent))
    condition = next((key for key, status in STATUSES.items() if status == body.status), None)
    wanted = Wanted(ids=ids, condition=condition, metadata=metadata, implied=implied)
    return await Search.permitted(node, wanted, body.values, status=body.status, **told)


def _listed(contents: Contents, body: ThreadSearch) -> Json:
    whole: Json = {**thread_of(contents)}
    shown: Json = {key: whole.get(key, {}) for key in body.select} if body.select else whole
    if not body.extract:
        return shown
    return shown | {"extracted": {name: _at(whole, path) for name, path in body.extract.items()}}


def _steps_of(path: str) -> list[Any]:
    return [name or int(index) for index, name in re.findall(r"\[(-?\d+)\]|([^.\[\]]+)", path)]


def _at(value: Any, path: str) -> Any:
    for step in _steps_of(path):
        if isinstance(step, str):
            value = value.get(step) if isinstance(value, dict) else None
        else:
            is_there = isinstance(value, list) and -len(value) <= step < len(value)
            value = value[step] if is_there else None
    return value
