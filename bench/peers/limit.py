"""The limit: bare `astream`, whose tokens go nowhere. One line orders a run, and one sums it up."""

import asyncio
import sys
import time
from functools import partial
from typing import Any

import orjson
import uvloop
from langgraph.types import Command

from bench.peers.stock import checkpointed

LONGEST_ORDER = 2**30


async def stream(graph: Any, order: dict[str, Any]) -> dict[str, list[Any]]:
    """Give the tokens with their times, or the ids of the interrupts if the order expects any."""
    if "resume" in order:
        given = Command(resume=order["resume"])
    else:
        given = {"messages": [("user", order["content"])]}
    config = {"configurable": {"thread_id": order["thread_id"]}}
    if order.get("pauses"):
        updates = [update async for update in graph.astream(given, config, stream_mode="updates")]
        asked = [each.id for update in updates for each in update.get("__interrupt__", ())]
        return {"arrivals": [], "interrupts": asked}
    arrivals, subgraphs = [], order.get("subgraphs", False)
    async for part in graph.astream(given, config, stream_mode="messages", subgraphs=subgraphs):
        message, _ = part[1] if subgraphs else part
        if message.type == "AIMessageChunk" and message.content:
            arrivals.append((time.time(), message.content))
    return {"arrivals": arrivals, "interrupts": []}


async def run(
    graphs: dict[str, Any], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    try:
        if order := orjson.loads(await reader.readline() or "null"):
            writer.write(orjson.dumps(await stream(graphs[order["agent"]], order)))
    finally:
        writer.close()


async def listen(graphs: dict[str, Any], port: str) -> None:
    server = await asyncio.start_server(
        partial(run, graphs), "127.0.0.1", port, backlog=2048, limit=LONGEST_ORDER
    )
    await server.serve_forever()


async def serve(conninfo: str, port: str, *targets: str) -> None:
    async with checkpointed(conninfo, targets) as graphs:
        await listen(graphs, port)


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
