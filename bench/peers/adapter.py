"""ag-ui-langgraph at its fastest: no raw events, no access log, uvloop and httptools."""

import sys

import uvicorn
import uvloop
from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from fastapi import FastAPI

from bench.peers.stock import checkpointed


async def serve(conninfo: str, port: str) -> None:
    async with checkpointed(conninfo) as graph:
        app, agent = FastAPI(), LangGraphAgent(name="talker", graph=graph, emit_raw_events=False)
        add_langgraph_fastapi_endpoint(app, agent, "/agents/talker")
        config = uvicorn.Config(app, port=int(port), http="httptools", log_level="warning")
        await uvicorn.Server(config).serve()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
