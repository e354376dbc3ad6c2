"""Which pages may call with the cookies that their browser adds."""

import pytest
from websockets.exceptions import InvalidStatus

from tests.support.checks import check_problem
from tests.support.postgres import create_database
from tests.support.users import Caller, Host, Visitor, check_turned_away, token_for

LOCAL, LISTED = "http://localhost:5173", "https://shop.example"
PRODUCTION = {
    "named": {"Host": "ai.example"},
    "behind a proxy": {"X-Forwarded-For": "192.0.2.1"},
    "behind a proxy that adds nothing": {},
}


@pytest.fixture(scope="module")
def open_to_all(postgres, tmp_path_factory):
    place = create_database(postgres), tmp_path_factory.mktemp("open")
    with Host("tests.api.auth.host:app", "/ai", *place, cors_origins=f"*,{LISTED}") as host:
        yield host


def may_send_cookies(server, headers):
    asking = headers | {"Access-Control-Request-Method": "POST"}
    answer = server.http.options("/agents/personal", headers=asking)
    return answer.is_success and "access-control-allow-credentials" in answer.headers


def check_refused(server, visitor, page):
    chat = visitor.chat("personal")
    read = visitor.http.get("/threads", headers=page)
    for response in (read, chat.request(chat.body("Hello"), page)):
        assert check_problem(response, 403)["code"] == "foreign_origin"
        assert "access-control-allow-origin" not in response.headers
    assert not may_send_cookies(server, page)
    visitor.headers |= {name: value for name, value in page.items() if name != "Host"}
    with pytest.raises(InvalidStatus, match="403"):
        visitor.socket()


@pytest.mark.parametrize("origin", [LOCAL, "http://127.0.0.1:3000", "http://app.localhost"])
@pytest.mark.parametrize("server", PRODUCTION)
def test_a_page_on_the_users_machine_cannot_use_their_cookie(host, server, origin):
    with Visitor(host) as ann:
        check_refused(host, ann, PRODUCTION[server] | {"Origin": origin})


def test_a_host_that_a_proxy_wrote_does_not_make_a_page_the_servers_own(host):
    page = {"Origin": f"http://127.0.0.1:{host.port}", "Sec-Fetch-Site": "cross-site"}
    with Visitor(host) as ann:
        check_refused(host, ann, page)


def test_a_developers_page_may_use_the_cookie_of_a_server_on_the_same_machine(host):
    page = {"Origin": LOCAL, "Host": "localhost:8000", "Sec-Fetch-Site": "same-site"}
    with Visitor(host) as ann:
        read = ann.http.get("/threads", headers=page)

    assert read.is_success and read.headers["access-control-allow-credentials"] == "true"
    assert may_send_cookies(host, page)


def test_a_star_lets_no_page_use_the_cookie_but_a_listed_origin_may(open_to_all):
    with Visitor(open_to_all) as ann:
        check_refused(open_to_all, ann, {"Origin": "https://other.example"})

        ann.headers["Origin"] = LISTED
        assert ann.chat().do("unsubscribe")["status"] == "applied"
        assert ann.http.get("/threads", headers=ann.headers).is_success
    assert may_send_cookies(open_to_all, {"Origin": LISTED})
    anonymous = open_to_all.http.get("/threads", headers={"Origin": "https://other.example"})
    assert anonymous.headers["access-control-allow-origin"] == "*"


@pytest.mark.parametrize("login", ["secured", "host"])
@pytest.mark.server
def test_a_local_page_may_call_production_with_its_own_token(request, login):
    server, page = request.getfixturevalue(login), {"Origin": LOCAL, "X-Forwarded-Proto": "https"}
    headers = page | {"Cookie": "balancer=2"}
    with Caller(server, token_for("ann"), headers=headers) as ann:
        read = ann.http.get("/threads", headers=page)
        assert read.is_success and read.headers["access-control-allow-origin"] == LOCAL
        assert ann.chat().do("unsubscribe")["status"] == "applied"
    with Caller(server, "wrong", headers=headers) as stranger:
        check_turned_away(stranger.socket(), 401, "unauthorized")


@pytest.mark.parametrize("added", [{"Cookie": "proxy=1"}, {"Authorization": "Basic YTpi"}])
def test_with_no_sign_in_a_local_page_cannot_use_a_proxys_login(cluster, added):
    page = added | {"Origin": LOCAL}

    assert cluster.api.http.get("/threads", headers=page).is_success
    proxied = page | {"X-Forwarded-For": "192.0.2.1"}
    check_problem(cluster.api.http.get("/threads", headers=proxied), 403)
    with pytest.raises(InvalidStatus, match="403"):
        Caller(cluster.api, None, headers=proxied).socket()
