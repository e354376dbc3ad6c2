"""The wire formats in which a client can run an agent, one folder each.

A dialect turns a request into an `Intent`, and the log into its own frames. It may use the plumbing
of `runwire.api`, and reaches the engine and the store only through `runwire.runs`.
"""

from runwire.dialects import copilotkit
from runwire.dialects.agui import routes

DIALECTS = [routes.router, copilotkit.router]
