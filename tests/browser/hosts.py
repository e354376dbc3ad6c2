"""Apps that have Runwire mounted in them. They import LangGraph only in their own process."""

import sys
from functools import partial

from tests.support.script import PREFIX
from tests.support.server import ROOT, Server


class Host(Server):
    """Uvicorn serves the app that `make_app` gives, in place of `runwire serve`."""

    def __init__(self, make_app, database, folder, prefix="", **settings):
        super().__init__((), database, folder, **settings)
        self.http.base_url = self.url = self.url + prefix
        self.prepare = partial(_serve, make_app, self.port)


def _serve(make_app, port):
    import uvicorn

    uvicorn.run(make_app(), port=port, timeout_graceful_shutdown=1)
    sys.exit()


def mounted():
    from fastapi import FastAPI

    from runwire import Runwire
    from tests.support.graphs.agents import chat

    runwire = Runwire({"chat": chat})
    app = FastAPI(lifespan=runwire.lifespan)
    app.mount("/ai/v1", runwire)
    return app


def surfaces():
    """Graphs that draw A2UI surfaces, and a page that is nothing but CopilotKit's chat."""
    from fastapi import FastAPI
    from fastapi.staticfiles import StaticFiles

    from runwire import Runwire
    from tests.dialects.copilotkit.surface_graphs import support

    runwire, built = Runwire({"support": support}), ROOT / "web" / "copilotkit-example" / "dist"
    app = FastAPI(lifespan=runwire.lifespan)
    app.mount("/test", StaticFiles(directory=built / "test", html=True))
    app.mount("/assets", StaticFiles(directory=built / "assets"))
    app.mount("/", runwire)
    return app


def example():
    """The CopilotKit example's own backend, with more tools and a model that follows scripts."""
    sys.path.insert(0, str(ROOT / "web" / "copilotkit-example"))
    import agent
    import script
    from langchain.agents import create_agent

    from tests.browser.console_graphs import charge, wire
    from tests.support.graphs.model import ScriptedModel

    own_model = script.model
    own_model.token_seconds = 0

    class EitherModel(ScriptedModel):
        async def _astream(self, messages, stop=None, run_manager=None, **kwargs):
            said = next(message.text for message in reversed(messages) if message.type == "human")
            model = super() if said.startswith(PREFIX) else own_model
            async for chunk in model._astream(messages):
                yield chunk

    def with_more_tools(model, tools, **options):
        return create_agent(model, [*tools, wire, charge], **options)

    script.model, agent.create_agent = EitherModel(), with_more_tools
    from server import app

    return app
