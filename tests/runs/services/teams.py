"""A project's `auth`. A token is the name of a file that has the user, with their verdicts."""

import asyncio
import json
from pathlib import Path

from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
def authenticate(authorization, method):
    token = authorization.removeprefix("Bearer ")
    user = json.loads(Path(f"{token}.user").read_text())
    if user.get("reads_only") and method != "GET":
        raise Auth.exceptions.HTTPException(403)
    return user


@auth.on
async def by_team(ctx, value):
    user = ctx.user
    if ctx.action == user.get("waits_at"):
        Path(f"{user.identity}.waits").touch()
        while Path(f"{user.identity}.waits").exists():
            await asyncio.sleep(0.01)
    if ctx.action == "create_run" and Path(f"{user.identity}.down").exists():
        raise ConnectionError
    if ctx.action == "create_run" and "removes" in user:
        value["kwargs"]["context"].pop(user.removes, None)
    if ctx.action == "create_run" and value["kwargs"]["command"] and user.get("may_not_command"):
        return False
    if ctx.action == "create":
        value.setdefault("metadata", {}).update(team=user.team, plan=user.plan)
    if ctx.action == "create_run" and "imposes" in user:
        value["kwargs"]["config"]["configurable"].update(user.imposes)
    if ctx.action == "update" and "moves_to" in user:
        value["metadata"]["team"] = user.moves_to
    if ctx.resource == "store" and "prefix" in user:
        value["namespace"] = (user.prefix, *(value["namespace"] or ()))
    verdicts = user.get("verdicts", {})
    usual = verdicts.get(ctx.resource, {"team": user.team})
    return verdicts.get(f"{ctx.resource}.{ctx.action}", usual)
