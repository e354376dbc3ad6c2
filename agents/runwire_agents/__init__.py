"""The demo agents: ordinary LangGraph graphs, served when no other graph is named."""

from runwire_agents.demos import demo_agents

__all__ = ["demo_agents"]
