"""`client.threads`: threads, their states and their history."""

from fastapi import APIRouter

from runwire.dialects.langgraph.threads import keeping, search, states, updates

router = APIRouter()
for part in (search, keeping, states, updates):
    router.include_router(part.router)
