"""`get_client()` in a graph depends on these. They run apart, as `send_to` changes the process."""

import subprocess
import sys

PROGRAM = """
import asyncio, httpx, langgraph_sdk
from langgraph_sdk._shared.utilities import _registered_transports
from runwire.engine.internals.sdk_clients import send_to

async def answer(request):
    return httpx.Response(200, json=request.url.path)

early = langgraph_sdk.get_client()
send_to(answer)
late = langgraph_sdk.get_client()
for client in (early, late):
    assert asyncio.run(client.threads.get("a")) == "/threads/a"
assert len(_registered_transports) == 1
remote = langgraph_sdk.get_client(url="http://127.0.0.1:1")
assert isinstance(remote.http.client._transport, httpx.AsyncHTTPTransport)
assert langgraph_sdk.get_sync_client().http.client.base_url == "http://localhost:8123"
"""


def test_only_async_clients_with_no_url_are_redirected_whenever_they_were_made():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
