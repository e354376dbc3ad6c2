"""Both forms of the routes, under one prefix."""

from runwire.dialects.copilotkit import envelope, paths
from runwire.dialects.copilotkit.agents import COPILOTKIT

__all__ = ["COPILOTKIT"]

COPILOTKIT.router.include_router(paths.router, prefix="/copilotkit")
COPILOTKIT.router.include_router(envelope.router, prefix="/copilotkit")
