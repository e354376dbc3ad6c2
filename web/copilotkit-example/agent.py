"""The example's agent. It is plain LangChain and CopilotKit, with nothing of Runwire's in it."""

from typing import Annotated, Any, NotRequired

from copilotkit import CopilotKitMiddleware
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import ToolMessage
from langgraph.pregel import Pregel
from langgraph.types import Command
from typing_extensions import TypedDict

PROMPT = (
    "You help a traveller to pack. Keep the packing list with your tools, and read it before you "
    "speak of it, since the traveller edits it too. Be brief."
)


class Item(TypedDict):
    name: str
    packed: bool


def merge(items: list[Item], added: list[Item]) -> list[Item]:
    known = {item["name"] for item in items}
    return items + [item for item in added if item["name"] not in known]


class PackingState(AgentState[Any]):
    items: NotRequired[Annotated[list[Item], merge]]


@tool
def add_items(names: list[str], runtime: ToolRuntime[Any, PackingState]) -> Command[Any]:
    """Put things on the packing list."""
    items = [Item(name=name, packed=False) for name in dict.fromkeys(names)]
    result = ToolMessage(f"Listed {', '.join(names)}.", tool_call_id=runtime.tool_call_id)
    return Command(update={"items": items, "messages": [result]})


@tool
def read_list(runtime: ToolRuntime[Any, PackingState]) -> str:
    """Get what is still to be packed."""
    left = [item["name"] for item in runtime.state.get("items", []) if not item["packed"]]
    return f"Still to pack: {', '.join(left) or 'nothing'}."


@tool
def buy(item: str) -> str:
    """Order something that the traveller lacks."""
    return f"Ordered {item} from a make-believe shop."


def build(model: BaseChatModel) -> Pregel[Any, Any, Any, Any]:
    approval = HumanInTheLoopMiddleware(
        {
            "buy": {
                "allowed_decisions": ["approve", "reject"],
                "description": lambda call, state, runtime: f"Buy {call['args'].get('item')}?",
            }
        }
    )
    return create_agent(
        model,
        tools=[add_items, read_list, buy],
        system_prompt=PROMPT,
        middleware=[CopilotKitMiddleware(), approval],
        state_schema=PackingState,
    )
