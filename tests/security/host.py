"""An app with a login of its own, in which Runwire is mounted. A session is a file."""

import json
from pathlib import Path
from typing import Annotated

from fastapi import Cookie, Depends, FastAPI, HTTPException

from runwire import Runwire, User
from tests.security.graphs import personal, policy


def stored_session(session: Annotated[str, Cookie(pattern=r"^\w+$")]):
    path = Path(f"{session}.session")
    if not path.exists():
        raise HTTPException(401, "No such session.")
    if not (text := path.read_text()):
        raise HTTPException(503, "The sessions cannot be read.")
    yield json.loads(text)


async def current_user(session: Annotated[dict, Depends(stored_session)]):
    return User(session["name"], session["claims"])


runwire = Runwire({"personal": personal}, auth=current_user, policy=policy)
app = FastAPI(lifespan=runwire.lifespan)
app.mount("/ai", runwire)
