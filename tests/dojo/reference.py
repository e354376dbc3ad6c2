"""The graphs as ag-ui-langgraph serves them, at the paths that Runwire uses."""

from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from copilotkit import LangGraphAGUIAgent
from fastapi import FastAPI
from langgraph.checkpoint.memory import InMemorySaver

from tests.dojo import graphs

app = FastAPI()


def serve(name, graph, kind=LangGraphAgent, **options):
    agent = kind(name=name, graph=graph.copy({"checkpointer": InMemorySaver()}), **options)
    add_langgraph_fastapi_endpoint(app, agent, f"/agents/{name}")


for name in ("chat", "actions", "show_steps", "writer"):
    serve(name, getattr(graphs, name), LangGraphAGUIAgent)
for name in ("page_tools", "choose_steps", "recipe", "trip"):
    serve(name, getattr(graphs, name), emit_interrupt_outcome=True)
serve("legacy", graphs.choose_steps)
