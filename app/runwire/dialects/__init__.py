"""The wire formats in which a client can run an agent. Each is a folder, and a line in this list.

A dialect turns a request into an `Intent`, and the log into its own frames. It may use the plumbing
of `runwire.api`, and reaches the engine and the store only through `runwire.runs`.
"""

from runwire.dialects.agui.routes import AGUI
from runwire.dialects.ai_sdk.routes import AI_SDK
from runwire.dialects.copilotkit.routes import COPILOTKIT
from runwire.dialects.langgraph.routes import LANGGRAPH

DIALECTS = (AGUI, COPILOTKIT, LANGGRAPH, AI_SDK)
