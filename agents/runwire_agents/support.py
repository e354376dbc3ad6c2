"""A shop's support agent: `create_agent` with tools, and a refund that a person must approve."""

from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langgraph.pregel import Pregel

from runwire import CLAIM_PROMPT
from runwire_agents.page_tools import PageTools
from runwire_agents.shop import TOOLS, SupportState

PROMPT = (
    "You are the support agent of a small online shop. Use the tools for every fact about an "
    "order. Look an order up before you refund it. A person approves each refund and may change "
    "or deny it, so report what the tool's result says, and do not retry a denied one. The "
    "customer sees each table and chart, so do not repeat them. Link to a policy's page in "
    f"Markdown when you rely on it. Be brief. {CLAIM_PROMPT}"
)


def build_support(model: BaseChatModel) -> Pregel[Any, Any, Any, Any]:
    approval: HumanInTheLoopMiddleware[Any, Any, Any] = HumanInTheLoopMiddleware(
        interrupt_on={
            "issue_refund": {
                "allowed_decisions": ["approve", "edit", "reject"],
                "description": "Pay this refund?",
            }
        }
    )
    middleware: list[AgentMiddleware[Any, Any, Any]] = [approval, PageTools()]
    return create_agent(
        model, tools=TOOLS, system_prompt=PROMPT, middleware=middleware, state_schema=SupportState
    )
