"""Puts a model into each demo graph and says how to serve it."""

import os

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel

from runwire import Agent, ClaimGate
from runwire_agents import planner, scripted, shop
from runwire_agents.researcher import build_researcher
from runwire_agents.support import build_support


def demo_agents() -> dict[str, Agent]:
    """The three demos, on the model that `RUNWIRE_MODEL` names or else on scripted ones."""
    name = os.environ.get("RUNWIRE_MODEL", "").strip()
    model = _load_model(name) if name else None
    return {
        "support": Agent(
            build_support(model or scripted.support_model()),
            description='Looks up orders. A refund needs your approval. Try "refund order A1001".',
            read_only=["refunds"],
            hidden=["cancelled"],
            labels=shop.LABELS,
            artifacts=shop.ARTIFACTS,
            claims=ClaimGate(),
            suggest_with=model,
        ),
        "planner": Agent(
            planner.build_planner(model or scripted.planner_model()),
            description='Works through a plan that you can edit. Try "plan a trip to Lisbon".',
            hidden=["shown"],
            labels=planner.LABELS,
            suggest_with=model,
        ),
        "researcher": Agent(
            build_researcher(model or scripted.researcher_model()),
            description='Looks into a topic in parallel, then sums up. Try "heat pumps".',
            read_only=["questions", "findings"],
            suggest_with=model,
        ),
    }


def _load_model(name: str) -> BaseChatModel:
    try:
        return init_chat_model(name)
    except ImportError as error:
        problem = f"{_first_line(error)}."
    except Exception as error:  # Each provider has errors of its own, as for a missing API key.
        problem = (
            f"{_first_line(error)}. Write it as provider:model, such as openai:gpt-4o-mini, "
            "install that provider's package (langchain-openai) and set its API key."
        )
    raise SystemExit(f"RUNWIRE_MODEL={name!r} cannot be used: {problem}")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". Please specify")[0].rstrip(". ")
