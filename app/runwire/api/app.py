"""The FastAPI app of one node."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from pydantic import TypeAdapter

from runwire.api import problems
from runwire.api.auth.gate import Gate
from runwire.api.auth.origins import Origins
from runwire.api.auth.sessions import Verifier
from runwire.api.common import BODIES, Service, json_response
from runwire.api.routes import approvals, console, control, log, metrics, probe, runs, threads
from runwire.api.timing import StreamTiming
from runwire.errors import Refusal

health = APIRouter(tags=["health"])


@health.get("/healthz")
async def alive() -> Response:
    """The process is up."""
    return json_response({"status": "ok"})


@health.get("/readyz")
async def ready(request: Request) -> Response:
    """The node reaches its database and is not shutting down."""
    service: Service = request.app.state.service
    service.check_serving()
    if not await service.node.db.is_reachable():
        raise Refusal(503, "database_unavailable", "The database cannot be reached.")
    return json_response({"status": "ok"})


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add the bodies that routes read themselves, which FastAPI cannot see."""
        document = super().openapi()
        roots, shared = TypeAdapter.json_schemas(
            [(name, "validation", kind) for name, kind in BODIES.items()],
            ref_template="#/components/schemas/{model}",
        )
        named = {name: schema for (name, _), schema in roots.items()} | shared["$defs"]
        document.setdefault("components", {}).setdefault("schemas", {}).update(named)
        return document


def create_app(service: Service, verify: Verifier | None, dialects: Sequence[APIRouter]) -> FastAPI:
    app = _App(title="Runwire", version=version("runwire"), redoc_url=None)
    app.state.service = service
    problems.install(app)
    app.add_middleware(Gate, service=service, verify=verify)
    app.add_middleware(StreamTiming, tally=service.node.meter)
    # Outside the gate: a preflight has no token, and a page must be able to read a 401.
    app.add_middleware(Origins, settings=service.node.settings)
    app.include_router(health)
    if service.node.settings.role != "worker":
        for module in (runs, threads, log, control, approvals, console, metrics, probe):
            app.include_router(module.router)
        for dialect in dialects:
            app.include_router(dialect)
    return app
