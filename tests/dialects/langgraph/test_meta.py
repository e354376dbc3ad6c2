"""The dialect's edges: signing in, pages on other origins, and paths that are not served."""

import pytest
from langgraph_sdk import get_sync_client
from langgraph_sdk.errors import AuthenticationError, UnprocessableEntityError

from tests.support.users import bearer, token_for

LANGSMITH_KEY = "lsv2_pt_of_the_environment"


def test_the_sdks_api_key_is_a_token_in_this_dialect_alone(secured):
    token = token_for("ann")
    with get_sync_client(url=f"{secured.url}/langgraph", api_key=token) as client:
        assert client.http.get("/ok")["ok"] is True
        assert client.http.get("/info")["flags"]["crons"] is True
    assert secured.http.get("/threads", headers={"x-api-key": token}).status_code == 401


def test_langsmiths_key_breaks_nothing_and_is_not_logged(secured, cluster, monkeypatch):
    monkeypatch.setenv("LANGSMITH_API_KEY", LANGSMITH_KEY)
    for server, headers in [(secured, bearer(token_for("ann"))), (cluster.api, None)]:
        with get_sync_client(url=f"{server.url}/langgraph", headers=headers) as client:
            assert client.http.client.headers["x-api-key"] == LANGSMITH_KEY
            assert client.http.get("/ok")["ok"] is True
    with (
        get_sync_client(url=f"{secured.url}/langgraph") as client,
        pytest.raises(AuthenticationError, match="Send a token, as the SDK's `api_key`"),
    ):
        client.http.get("/ok")
    assert LANGSMITH_KEY not in secured.log_path.read_text()


@pytest.mark.parametrize(
    ("path", "named"),
    [
        ("/threads/t1/stream/events", r"`threads.stream\(\)`"),
        ("/threads/t1/commands", r"`threads.stream\(\)`"),
        ("/mcp", "MCP"),
        ("/a2a/chat", "A2A"),
        ("/ok", "`POST /ok`"),
    ],
)
def test_a_path_that_is_not_served_says_so(cluster, path, named):
    with (
        get_sync_client(url=f"{cluster.api.url}/langgraph") as client,
        pytest.raises(UnprocessableEntityError, match=named) as raised,
    ):
        client.http.post(path, json={})
    assert raised.value.code == "not_served"


def test_a_page_sends_the_sdks_headers_and_reads_those_of_the_answer(cluster):
    page, sent = {"Origin": "http://localhost:3000"}, "x-api-key,x-auth-scheme,last-event-id"
    asking = {"Access-Control-Request-Method": "GET", "Access-Control-Request-Headers": sent}

    preflight = cluster.api.http.options("/langgraph/info", headers=page | asking)
    answer = cluster.api.http.get("/langgraph/info", headers=page)

    assert preflight.headers["access-control-allow-headers"] == sent
    exposed = set(answer.headers["access-control-expose-headers"].split(", "))
    assert exposed >= {"Location", "Content-Location", "X-Pagination-Next", "X-Pagination-Total"}
