"""An app whose own guards stand before a Runwire with no `auth`, mounted in each way there is."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Cookie, Depends, FastAPI, Header, HTTPException, Request
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import RedirectResponse
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.routing import Mount

from runwire import Runwire
from tests.support.graphs.agents import chat

runwire = Runwire({"chat": chat})


def check_key(authorization: Annotated[str, Header()] = "", key: Annotated[str, Cookie()] = ""):
    """A key is good for as long as it has a file."""
    if not Path(f"{key or authorization.removeprefix('Bearer ')}.key").exists():
        raise HTTPException(401)


def check_tenant(tenant: str, request: Request):
    if tenant not in request.app.state.tenants:
        raise HTTPException(403)


def has_key(request):
    return Path(f"{request.headers.get('authorization', '').removeprefix('Bearer ')}.key").exists()


def check_writes(request: Request):
    if request.method != "GET" and not has_key(request):
        raise HTTPException(401)


async def login(request, call_next):
    """Like all `@app.middleware("http")`, it never sees a socket."""
    await request.body()
    if "/members/" in request.url.path and not has_key(request):
        return RedirectResponse("/login")
    return await call_next(request)


def refuse():
    raise HTTPException(429)


def holding(inner, host):
    host.mount("/ai", inner)
    return host


def hidden(inner):
    async def wrapper(scope, receive, send):
        await inner(scope, receive, send)

    return wrapper


KEY = [Depends(check_key)]

app = FastAPI(lifespan=runwire.lifespan)
app.mount("/open", runwire)
members = holding(runwire, FastAPI())
members.middleware("http")(login)
app.mount("/members", members)
app.mount("/readable", holding(runwire, FastAPI(dependencies=[Depends(check_writes)])))
app.mount("/app", holding(runwire, FastAPI(dependencies=KEY)))
app.mount("/outer", holding(holding(runwire, FastAPI()), FastAPI(dependencies=KEY)))
app.mount("/plain", holding(Starlette(routes=[Mount("/ai", runwire)]), FastAPI(dependencies=KEY)))
app.mount("/wrapped", GZipMiddleware(holding(hidden(runwire), FastAPI(dependencies=KEY))))
app.mount("/hidden", hidden(holding(runwire, FastAPI(dependencies=KEY))))
app.include_router(holding(runwire, APIRouter(dependencies=KEY)), prefix="/router")
app.include_router(holding(runwire, APIRouter()), prefix="/included", dependencies=KEY)
nesting = APIRouter(dependencies=KEY)
nesting.include_router(holding(runwire, APIRouter()), prefix="/inner")
app.include_router(nesting, prefix="/nested")

tenants = FastAPI(dependencies=[Depends(check_tenant)])
tenants.state.tenants = {"shop"}
tenants.mount("/{tenant}", holding(runwire, FastAPI(dependencies=KEY)))
app.mount("/tenants", tenants)

app.mount("/limited", holding(runwire, FastAPI(dependencies=[Depends(refuse)])))
overridden = holding(runwire, FastAPI(dependencies=[Depends(refuse)]))
overridden.dependency_overrides[refuse] = check_key
app.mount("/overridden", overridden)

ROUTES = [Mount("/open", runwire), Mount("/members", holding(runwire, FastAPI()))]
fastapi = FastAPI(routes=ROUTES, lifespan=runwire.lifespan)
fastapi.middleware("http")(login)
starlette = Starlette(
    routes=ROUTES, middleware=[Middleware(BaseHTTPMiddleware, login)], lifespan=runwire.lifespan
)
wrapped = BaseHTTPMiddleware(FastAPI(routes=ROUTES, lifespan=runwire.lifespan), login)
