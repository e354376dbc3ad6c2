"""An app with a login of its own, in which Runwire is mounted.

A session is a file. The login also takes a JWT, of which it gives only the user's id.
"""

import json
from pathlib import Path
from typing import Annotated

import jwt
from fastapi import Cookie, Depends, FastAPI, Header, HTTPException

from runwire import Runwire, User
from tests.support.graphs.secured import personal, policy
from tests.support.users import SECRET


def stored_session(session: Annotated[str | None, Cookie(pattern=r"^\w+$")] = None):
    if session is None:
        yield None
        return
    path = Path(f"{session}.session")
    if not path.exists():
        raise HTTPException(401, "No such session.")
    if not (text := path.read_text()):
        raise HTTPException(503, "The sessions cannot be read.")
    yield json.loads(text)


async def current_user(
    session: Annotated[dict | None, Depends(stored_session)],
    authorization: Annotated[str, Header()] = "",
    token: Annotated[str, Cookie()] = "",
):
    if session:
        return User(session["name"], session["claims"])
    try:
        return jwt.decode(token or authorization.removeprefix("Bearer "), SECRET, ["HS256"])["sub"]
    except jwt.PyJWTError:
        return None


runwire = Runwire({"personal": personal}, auth=current_user, policy=policy)
app = FastAPI(lifespan=runwire.lifespan)
app.mount("/ai", runwire)
