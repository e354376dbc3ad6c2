"""All of the dialect's routes, under one prefix."""

from fastapi import APIRouter

from runwire.api.dialect import Dialect
from runwire.dialects.langgraph import crons, meta, store, threads
from runwire.dialects.langgraph.assistants import routes as assistants
from runwire.dialects.langgraph.runs import keeping, starting
from runwire.dialects.langgraph.streaming import routes as streams
from runwire.runs.control.invocations import find_intent

router = APIRouter(prefix="/langgraph", tags=["langgraph"])
router.include_router(meta.router)
router.include_router(assistants.router)
router.include_router(store.router)
router.include_router(crons.router)  # Before the routes of runs, to which `crons` is an id.
router.include_router(starting.router)
router.include_router(keeping.router)
router.include_router(streams.router)
router.include_router(threads.router)
router.include_router(meta.unserved)  # It takes every path, so it stays last.
LANGGRAPH = Dialect(router, find_intent, starting.frames_for)
