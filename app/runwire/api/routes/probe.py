"""A stream with a known rhythm, which `runwire probe` reads to see what a proxy does to it.

It runs no agent and stores nothing.
"""

import asyncio
from time import monotonic
from typing import Annotated

from fastapi import APIRouter, Query, Response

from runwire.api.common import TheCursor, TheService
from runwire.api.openapi import STREAM
from runwire.api.sse import EventStream
from runwire.runs.reading.streams import Stream
from runwire_protocol import events
from runwire_protocol.frames import Frame
from runwire_protocol.values import encode

router = APIRouter(tags=["operations"])

TICK_SECONDS = 0.1


@router.get("/probe", responses=STREAM)
async def probe(
    service: TheService,
    cursor: TheCursor,
    ticks: Annotated[int, Query(ge=1, le=50)] = 1,
    silence: Annotated[float, Query(ge=0, le=600)] = 0,
) -> Response:
    """Numbered events, ten a second, with `silence` more seconds after the first."""
    heartbeat_seconds = service.node.settings.heartbeat_seconds
    return EventStream(service, _ticks((cursor or 0) + 1, ticks, silence, heartbeat_seconds))


async def _ticks(first: int, last: int, silence: float, heartbeat_seconds: float) -> Stream:
    began = monotonic()
    for number in range(first, last + 1):
        tick = {"sentAt": round(monotonic() - began, 4), "heartbeatSeconds": heartbeat_seconds}
        yield [Frame(number, encode(events.custom("runwire.probe", tick)))]
        if number < last:
            await asyncio.sleep(TICK_SECONDS + (silence if number == 1 else 0))
