"""Stand-ins for a real model, so that the demos work with no API key."""

from runwire_agents.scripted.model import ScriptedModel
from runwire_agents.scripted.planner import planner_model
from runwire_agents.scripted.researcher import researcher_model
from runwire_agents.scripted.support import support_model

__all__ = ["ScriptedModel", "planner_model", "researcher_model", "support_model"]
