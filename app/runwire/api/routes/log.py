"""The route behind export and replay."""

from fastapi import APIRouter, Response

from runwire.api.common import ByAddress, PathId, TheNode, ThePage, json_response
from runwire.api.openapi import gives
from runwire.runs.reading import timeline
from runwire_protocol import responses

router = APIRouter(tags=["threads"])


@router.get("/threads/{thread_id}/log", responses=gives(responses.LogPage))
async def list_log(
    node: TheNode, thread_id: PathId, page: ThePage, by_address: ByAddress
) -> Response:
    """The logged events with their commit times, oldest first. `cursor` is an event's cursor."""
    return json_response(await timeline.log_page(node, thread_id, page, by_address))
