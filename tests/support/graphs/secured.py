"""Graphs that look at who is calling, and a policy."""

from dataclasses import dataclass

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime, tool

from runwire import Agent
from tests.support.graphs import agents
from tests.support.graphs.model import ScriptedModel, current_probe
from tests.support.graphs.tools import send_mail

API_KEY = "sk-known-only-to-the-server"


@dataclass
class Context:
    user_id: str | None = None


@tool
async def whoami(runtime: ToolRuntime[Context], gate: str | None = None) -> str:
    """Record the caller, from each place where a graph can find them."""
    if gate:
        await current_probe().hold(gate)
    configured = runtime.config["configurable"]["langgraph_auth_user"]
    seen = [runtime.context.user_id, runtime.server_info.user.identity, configured.identity]
    current_probe().record("caller", seen)
    current_probe().record("plan", configured["plan"])
    return "noted"


@tool
async def remember(text: str, runtime: ToolRuntime[Context]) -> str:
    """Keep a memory, and record all that there are."""
    await runtime.store.aput(("notes",), text, {"text": text})
    current_probe().record("memories", sorted(item.key for item in await runtime.store.asearch(())))
    return "kept"


personal = create_agent(
    ScriptedModel(),
    [whoami, remember, send_mail],
    middleware=[HumanInTheLoopMiddleware({"send_mail": True})],
    context_schema=Context,
)


def tailored(config):
    """A factory that cannot do without the caller."""
    assert config["configurable"]["langgraph_auth_user"].identity
    return agents.chat


keyed = Agent(agents.chat, config={"configurable": {"api_key": API_KEY, "vendor": API_KEY}})


async def policy(access):
    roles = access.user.claims.get("roles", [])
    if "broken" in roles:
        raise RuntimeError("The directory is down.")
    if access.action == "watch":
        return "support" in roles
    if access.tool == "send_mail" and access.args["to"] == "everyone":
        return "manager" in roles and access.user.id != access.owner
    return None
