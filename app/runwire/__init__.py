"""Runwire runs LangGraph graphs as durable AG-UI runs on Postgres."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from runwire.engine.agent import Agent, Artifact
    from runwire.engine.claim_gate.gate import CLAIM_PROMPT, ClaimGate
    from runwire.engine.effects.once import idempotency_key, once
    from runwire.engine.translation.asked import redact
    from runwire.engine.translation.emitted import report_progress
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
    "redact",
    "report_progress",
]

# Names load on first use, so that the client and the terminal commands start without the server.
_MODULES = {
    "Access": "identity",
    "Agent": "engine.agent",
    "Artifact": "engine.agent",
    "CLAIM_PROMPT": "engine.claim_gate.gate",
    "ClaimGate": "engine.claim_gate.gate",
    "Runwire": "server",
    "Settings": "settings",
    "User": "identity",
    "idempotency_key": "engine.effects.once",
    "once": "engine.effects.once",
    "redact": "engine.translation.asked",
    "report_progress": "engine.translation.emitted",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'runwire' has no attribute {name!r}")
    return getattr(import_module(f"runwire.{_MODULES.get(name, 'errors')}"), name)
