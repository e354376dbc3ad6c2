"""The whole backend: Runwire for the agent, and the built page as static files."""

import os
from pathlib import Path

import script
from agent import build
from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from langchain.chat_models import init_chat_model

from runwire import Runwire

PAGE = Path(__file__).with_name("dist")

model_name = os.environ.get("RUNWIRE_MODEL")
runwire = Runwire({"packer": build(init_chat_model(model_name) if model_name else script.model)})

app = FastAPI(lifespan=runwire.lifespan, openapi_url=None)
app.add_route("/", lambda _: FileResponse(PAGE / "index.html"))
app.mount("/assets", StaticFiles(directory=PAGE / "assets"))
app.mount("/", runwire)
