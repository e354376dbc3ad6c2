"""ag-ui-langgraph at its fastest: no raw events, no access log, uvloop and httptools."""

import sys

import uvicorn
import uvloop
from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from fastapi import FastAPI

from bench.peers.stock import checkpointed

OPTIONS = {
    "emit_raw_events": False,
    # Interrupts are sent once, in the form that has their ids.
    "emit_interrupt_outcome": True,
    "enable_legacy_on_interrupt_event": False,
}


async def serve(conninfo: str, port: str, *targets: str) -> None:
    async with checkpointed(conninfo, targets) as graphs:
        app = FastAPI()
        for name, graph in graphs.items():
            limit = {"recursion_limit": 10_000}
            agent = LangGraphAgent(name=name, graph=graph, config=limit, **OPTIONS)
            add_langgraph_fastapi_endpoint(app, agent, f"/agents/{name}")
        config = uvicorn.Config(app, port=int(port), http="httptools", log_level="warning")
        await uvicorn.Server(config).serve()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
