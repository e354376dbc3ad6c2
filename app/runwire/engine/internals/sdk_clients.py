"""How `langgraph_sdk.get_client()`, given no URL, finds the server in its own process.

It asks `get_asgi_transport` for a class. Unless a variable says not to, it then tries to import
LangGraph's own server. Failing that, it lists the transport, for a server to complete later.
"""

import functools
import os
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeAlias

import httpx
from langgraph_sdk._async import client as clients
from langgraph_sdk._shared.utilities import _registered_transports

Answer: TypeAlias = Callable[[httpx.Request], Awaitable[httpx.Response]]


@functools.cache
def send_to(answer: Answer) -> None:
    """Have every such client use `answer`, also those that were made as a project was imported."""

    class Transport(httpx.AsyncBaseTransport):
        def __init__(self, app: object, root_path: str) -> None:
            pass

        async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
            return await answer(request)

    os.environ["__LANGGRAPH_DEFER_LOOPBACK_TRANSPORT"] = "true"
    vars(clients)["get_asgi_transport"] = lambda: Transport
    # The list would grow with each client, and a node may make one each time it runs.
    vars(clients)["_registered_transports"] = deque(maxlen=0)
    for earlier in _registered_transports:
        vars(earlier)["handle_async_request"] = answer
