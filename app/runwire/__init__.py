"""Runwire runs LangGraph graphs as durable AG-UI runs on Postgres."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from runwire.engine.agent import Agent
    from runwire.engine.artifacts import Artifact
    from runwire.engine.claims import CLAIM_PROMPT, ClaimGate
    from runwire.engine.effects import idempotency_key, once
    from runwire.engine.emitted import report_progress
    from runwire.errors import Refusal, RunwireError, SetupError
    from runwire.identity import Access, User
    from runwire.server import Runwire
    from runwire.settings import Settings

__all__ = [
    "CLAIM_PROMPT",
    "Access",
    "Agent",
    "Artifact",
    "ClaimGate",
    "Refusal",
    "Runwire",
    "RunwireError",
    "Settings",
    "SetupError",
    "User",
    "idempotency_key",
    "once",
    "report_progress",
]

# Names load on first use, so that the client and the terminal commands start without the server.
_MODULES = {
    "Access": "identity",
    "Agent": "engine.agent",
    "Artifact": "engine.artifacts",
    "CLAIM_PROMPT": "engine.claims",
    "ClaimGate": "engine.claims",
    "Runwire": "server",
    "Settings": "settings",
    "User": "identity",
    "idempotency_key": "engine.effects",
    "once": "engine.effects",
    "report_progress": "engine.emitted",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'runwire' has no attribute {name!r}")
    return getattr(import_module(f"runwire.{_MODULES.get(name, 'errors')}"), name)
