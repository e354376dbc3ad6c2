"""Frontend tools for `create_agent`, much as `CopilotKitMiddleware` gives them."""

from collections.abc import Awaitable, Callable
from typing import Any, NotRequired

from langchain.agents import AgentState
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest, hook_config
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command


class PageState(AgentState[Any]):
    tools: NotRequired[list[dict[str, Any]]]
    """What the user's page offers. Runwire fills it in."""


class PageTools(AgentMiddleware[PageState]):
    """Offer the page's tools to the model, and end the run while one awaits the page's answer."""

    state_schema = PageState

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[Any]]
    ) -> Any:
        own = {each.name for each in request.tools if not isinstance(each, dict)}
        offered = [each for each in _offered(request.state) if each["name"] not in own]
        return await handler(request.override(tools=[*request.tools, *offered]))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        names = {each["name"] for each in _offered(request.state)}
        is_the_pages = request.tool is None and request.tool_call["name"] in names
        return Command(update={"messages": []}) if is_the_pages else await handler(request)

    @hook_config(can_jump_to=["end"])
    async def abefore_model(self, state: PageState, runtime: Any) -> dict[str, Any] | None:
        messages = state["messages"]
        calls = {call["id"] for m in messages if isinstance(m, AIMessage) for call in m.tool_calls}
        answered = {m.tool_call_id for m in messages if isinstance(m, ToolMessage)}
        return {"jump_to": "end"} if calls - answered else None


def _offered(state: Any) -> list[dict[str, Any]]:
    return list(state.get("tools") or ())
