"""All of the dialect's routes, under one prefix."""

from fastapi import APIRouter

from runwire.api.dialect import Dialect
from runwire.dialects.langgraph import meta
from runwire.dialects.langgraph.runs import keeping, starting
from runwire.runs.control.invocations import find_intent

router = APIRouter(prefix="/langgraph", tags=["langgraph"])
router.include_router(meta.router)
router.include_router(starting.router)
router.include_router(keeping.router)
router.include_router(meta.unserved)  # It takes every path, so it stays last.
LANGGRAPH = Dialect(router, find_intent, starting.frames_for)
