"""The routes of `client.assistants`. An agent's name does for its assistant's id in all of them."""

from typing import Annotated
from uuid import uuid4

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import TypeAdapter

from runwire.api.common import TheNode, json_response
from runwire.api.openapi import NO_CONTENT, gives, gives_any, takes
from runwire.dialects.langgraph.assistants import shapes
from runwire.dialects.langgraph.assistants.shapes import ShownAssistant
from runwire.dialects.langgraph.listing import COUNT, answer_with, page_of
from runwire.runs.assistants import deleting, finding, listing, saving
from runwire.runs.assistants.assistant import Assistant
from runwire.runs.reading import descriptions

router = APIRouter(prefix="/assistants")

_ONE = gives(ShownAssistant)
_MANY = gives_any("ShownAssistants", TypeAdapter(list[ShownAssistant]))
_SUBGRAPHS = gives_any("SubgraphSchemas", TypeAdapter(dict[str, shapes.GraphSchemas]))


async def _assistant(node: TheNode, assistant_id: str) -> Assistant:
    return await finding.read(node, assistant_id)


_TheAssistant = Annotated[Assistant, Depends(_assistant)]


@router.post("", openapi_extra=takes("NewAssistant", shapes.NewAssistant), responses=_ONE)
async def create_assistant(request: Request, node: TheNode) -> Response:
    """Save an agent with a context and a config of its own."""
    body = await shapes.NewAssistant.read(request)
    fields = {"name": "Untitled", **body.as_fields()}
    given = Assistant(id=str(body.assistant_id or uuid4()), metadata=body.metadata, **fields)
    saved = await saving.create(node, given, may_exist=body.if_exists == "do_nothing")
    return json_response(shapes.shown(saved))


@router.post(
    "/search", openapi_extra=takes("AssistantSearch", shapes.AssistantSearch), responses=_MANY
)
async def search_assistants(request: Request, node: TheNode) -> Response:
    """The agents, and the saved assistants that the caller reaches."""
    body = await shapes.AssistantSearch.read(request)
    found, total = await listing.search(
        node, body.wanted, body.sort_key, body.sort_order == "desc", body.limit, body.offset
    )
    return page_of([shapes.shown(one) for one in found], body.select, body.offset, total)


@router.post(
    "/count", openapi_extra=takes("AssistantFilter", shapes.AssistantFilter), responses=COUNT
)
async def count_assistants(request: Request, node: TheNode) -> Response:
    """How many a search would find."""
    body = await shapes.AssistantFilter.read(request)
    return answer_with(await listing.count(node, body.wanted))


@router.get("/{assistant_id}", responses=_ONE)
async def get_assistant(assistant: _TheAssistant) -> Response:
    """An assistant, in the version that is in use."""
    return json_response(shapes.shown(assistant))


@router.patch(
    "/{assistant_id}",
    openapi_extra=takes("AssistantChanges", shapes.AssistantChanges),
    responses=_ONE,
)
async def update_assistant(request: Request, node: TheNode, assistant_id: str) -> Response:
    """Add a version to a saved assistant, and use it."""
    body = await shapes.AssistantChanges.read(request)
    changed = await saving.update(node, assistant_id, body.as_fields(), body.metadata)
    return json_response(shapes.shown(changed))


@router.delete("/{assistant_id}", status_code=204, responses=NO_CONTENT)
async def delete_assistant(
    node: TheNode, assistant_id: str, delete_threads: bool = False
) -> Response:
    """Delete a saved assistant, with its versions and its crons."""
    await deleting.delete(node, assistant_id, delete_threads)
    return Response(status_code=204)


@router.post(
    "/{assistant_id}/versions",
    openapi_extra=takes("VersionSearch", shapes.VersionSearch),
    responses=_MANY,
)
async def list_versions(request: Request, node: TheNode, assistant_id: str) -> Response:
    """An assistant's versions, the newest first."""
    body = await shapes.VersionSearch.read(request)
    found = await listing.versions(node, assistant_id, body.metadata, body.limit, body.offset)
    return answer_with([shapes.as_version(version) for version in found])


@router.post(
    "/{assistant_id}/latest",
    openapi_extra=takes("ChosenVersion", shapes.ChosenVersion),
    responses=_ONE,
)
async def choose_version(request: Request, node: TheNode, assistant_id: str) -> Response:
    """Use another of an assistant's versions."""
    body = await shapes.ChosenVersion.read(request)
    return json_response(shapes.shown(await saving.use_version(node, assistant_id, body.version)))


@router.get("/{assistant_id}/graph", responses=gives(shapes.DrawnGraph))
async def get_graph(
    node: TheNode,
    assistant: _TheAssistant,
    xray: Annotated[str, Query(pattern="^([Tt]rue|[Ff]alse|[0-9]{1,4})$")] = "false",
) -> Response:
    """The graph's nodes and edges. With `xray`, its subgraphs' too: all, or to that depth."""
    depth = int(xray) if xray.isdigit() else xray.lower() == "true"
    return json_response(await descriptions.drawing(node, assistant.agent, assistant.values, depth))


@router.get("/{assistant_id}/schemas", responses=gives(shapes.GraphSchemas))
async def get_schemas(node: TheNode, assistant: _TheAssistant) -> Response:
    """The JSON Schemas of the graph's input, output, state and context."""
    schemas = await descriptions.schemas(node, assistant.agent, assistant.values)
    return json_response({"graph_id": assistant.agent, **schemas})


@router.get("/{assistant_id}/subgraphs", responses=_SUBGRAPHS)
async def get_subgraphs(node: TheNode, assistant: _TheAssistant, recurse: bool = False) -> Response:
    """The schemas of the graph's subgraphs, by namespace."""
    found = await descriptions.subgraphs(node, assistant.agent, assistant.values, None, recurse)
    return json_response(found)


@router.get("/{assistant_id}/subgraphs/{namespace}", responses=_SUBGRAPHS)
async def get_subgraph(
    node: TheNode, assistant: _TheAssistant, namespace: str, recurse: bool = False
) -> Response:
    """The same, for the one with that namespace."""
    agent, values = assistant.agent, assistant.values
    return json_response(await descriptions.subgraphs(node, agent, values, namespace, recurse))
