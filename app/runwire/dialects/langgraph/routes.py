"""All of the dialect's routes, under one prefix."""

from fastapi import APIRouter

from runwire.api.dialect import Dialect
from runwire.dialects.agui.routes import AGUI

router = APIRouter(prefix="/langgraph", tags=["langgraph"])
LANGGRAPH = Dialect(router, AGUI.find_intent, AGUI.frames)
