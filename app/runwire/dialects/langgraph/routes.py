"""All of the dialect's routes, under one prefix."""

from fastapi import APIRouter

from runwire.api.dialect import Dialect
from runwire.dialects.agui.routes import AGUI
from runwire.dialects.langgraph import meta

router = APIRouter(prefix="/langgraph", tags=["langgraph"])
router.include_router(meta.router)
router.include_router(meta.unserved)  # It takes every path, so it stays last.
LANGGRAPH = Dialect(router, AGUI.find_intent, AGUI.frames)
