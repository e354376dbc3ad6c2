"""The limit: bare `astream`, whose tokens go nowhere. One line orders a run, and one sums it up."""

import asyncio
import sys
import time
from functools import partial
from typing import Any

import orjson
import uvloop

from bench.peers.stock import checkpointed


async def run(graph: Any, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    if line := await reader.readline():
        thread_id, text = orjson.loads(line)
        given, config = {"messages": [("user", text)]}, {"configurable": {"thread_id": thread_id}}
        arrivals = [
            (time.time(), message.content)
            async for message, _ in graph.astream(given, config, stream_mode="messages")
            if message.type == "AIMessageChunk" and message.content
        ]
        writer.write(orjson.dumps(arrivals))
    writer.close()


async def serve(conninfo: str, port: str) -> None:
    async with checkpointed(conninfo) as graph:
        server = await asyncio.start_server(partial(run, graph), "127.0.0.1", port, backlog=2048)
        await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
