"""`client.threads`: threads, their states and their history."""

from fastapi import APIRouter

from runwire.dialects.langgraph.threads import keeping, search, states

router = APIRouter()
for part in (search, keeping, states):
    router.include_router(part.router)
