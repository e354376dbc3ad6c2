"""What a client asks of the server itself, and the answer to every path that is not served."""

import re
from importlib.metadata import version

from fastapi import APIRouter, Request, Response
from typing_extensions import TypedDict

from runwire.api.app import ready
from runwire.api.common import TheNode, json_response
from runwire.api.openapi import gives
from runwire.dialects.langgraph.errors import not_served
from runwire.runs.services.permits import turned_off

router = APIRouter()
unserved = APIRouter()
"""It takes every path, so it goes last."""

_FEATURES = {
    r"threads/[^/]+/(commands|stream/events)": ("`threads.stream()`", "Use `runs.stream()`."),
    r"threads/[^/]+/copy": ("`threads.copy()`", "Fork from a checkpoint instead."),
    r"mcp(/.*)?": ("agents over MCP", ""),
    r"(a2a|\.well-known)(/.*)?": ("agents over A2A", ""),
    r"ui/.*": ("the components of generative UI", "Give them to the page itself."),
}


class ServerOk(TypedDict):
    ok: bool
    services: dict[str, str]


class ServerInfo(TypedDict):
    version: str
    langgraph_py_version: str
    flags: dict[str, bool]
    host: dict[str, str | None]


@router.get("/ok", responses=gives(ServerOk))
async def ok(request: Request) -> Response:
    """As `/readyz`."""
    await ready(request)
    return json_response(ServerOk(ok=True, services={}))


@router.get("/info", responses=gives(ServerInfo))
async def server_info(node: TheNode) -> Response:
    """The versions of Runwire and LangGraph. A UI asks for it to see that it is connected."""
    if node.http.disable_meta:
        raise turned_off("disable_meta")
    ids = dict.fromkeys(["project_id", "host_revision_id", "revision_id", "tenant_id"])
    tracing = ["langsmith", "langsmith_tracing_replicas", "langsmith_tracing_session_on_runs"]
    has_assistants = not node.http.disable_assistants
    info = ServerInfo(
        version=version("runwire"),
        langgraph_py_version=version("langgraph"),
        flags={"assistants": has_assistants, "crons": True, **dict.fromkeys(tracing, False)},
        host={"kind": "self-hosted", **ids},
    )
    return json_response(info)


@unserved.api_route(
    "/{rest:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"], include_in_schema=False
)
async def refuse(rest: str, request: Request) -> Response:
    for pattern, (feature, instead) in _FEATURES.items():
        if re.fullmatch(pattern, rest):
            raise not_served(feature, instead)
    raise not_served(f"`{request.method} /{rest[:200]}` of LangGraph's API")
