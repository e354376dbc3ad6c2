"""Runwire mounted behind the login of the app in `host.py`."""

import json
import uuid
from functools import partial

import httpx
import pytest
import uvicorn
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.security.users import Caller, check_turned_away
from tests.support.checks import check_problem
from tests.support.postgres import create_database
from tests.support.script import call, script
from tests.support.server import Server
from tests.support.waiting import PATIENCE_SECONDS


class Host(Server):
    def __init__(self, database, folder):
        settings = {"lease_seconds": 1, "poll_seconds": 0.1, "recheck_seconds": 0.2}
        super().__init__([], database, folder, **settings)
        self.http.base_url = self.url = f"{self.url}/ai"
        self.prepare = partial(uvicorn.run, "tests.security.host:app", port=self.port)


class Visitor(Caller):
    def __init__(self, host, **claims):
        cookie, name = uuid.uuid4().hex, uuid.uuid4().hex
        self.session = host.folder / f"{cookie}.session"
        self.session.write_text(json.dumps({"name": name, "claims": claims}))
        super().__init__(host, None, name, {"Cookie": f"session={cookie}"})


@pytest.fixture(scope="module")
def host(postgres, tmp_path_factory):
    with Host(create_database(postgres), tmp_path_factory.mktemp("host")) as host:
        yield host


def test_a_tool_sees_the_verified_user_through_an_approval_and_a_takeover(host):
    forged = {"user_id": "eve", "user": {"identity": "eve"}, "plan": "gold"}
    forged |= {"langgraph_auth_user": forged["user"], "langgraph_auth_user_id": "eve"}
    props = forged | {"context": forged, "config": {"configurable": forged, "metadata": forged}}
    mail = call("send_mail", to="everyone", body="Hello")
    said = script(call("whoami"), mail, call("whoami"), call("whoami", gate="held"))

    with Visitor(host, plan="basic") as ann, Visitor(host, roles=["manager"]) as manager:
        chat, context = ann.chat("personal"), [{"description": "user_id", "value": "eve"}]
        chat.post(chat.body(said, state=forged, forwardedProps=props, context=context)).finish()
        asked = chat.view()["interrupts"][0]["id"]
        manager.chat(thread_id=chat.id).apply("approve", interruptId=asked, actor="eve")
        chat.probe.reached("held")
        host.kill()
        chat.probe.open()
        host.start()
        chat.settled()

        assert chat.runs()[-1]["attempts"] > 1
        seen = chat.probe.values("caller")
        assert len(seen) >= 3 and seen == [[ann.name] * 3] * len(seen)
        assert set(chat.probe.values("plan")) == {"basic"}
        check_problem(manager.http.get(chat.path), 404)


@pytest.mark.parametrize("cookie", ["", "session=unknown", "session=../odd"])
def test_a_visitor_with_no_session_is_refused(host, cookie):
    check_problem(host.http.get("/threads", headers={"Cookie": cookie}), 401)


def test_signing_out_ends_streams_and_sockets(host):
    with Visitor(host) as ann:
        chat = ann.chat("personal")
        chat.say("Hello")
        feed = chat.feed()
        chat.apply("unsubscribe")

        ann.session.unlink()

        check_turned_away(chat.socket, 401, "unauthorized")
        with pytest.raises(httpx.TransportError):
            feed.finish()


def test_an_outage_of_the_login_asks_for_a_retry(host):
    with Visitor(host) as ann:
        ann.session.write_text("")
        control = ann.socket()

        assert check_problem(ann.http.get("/threads"), 503)["code"] == "login_unavailable"
        with pytest.raises(ConnectionClosed, match="1012"):
            control.socket.recv(PATIENCE_SECONDS)


def test_a_foreign_page_cannot_act_with_a_visitors_cookie(host):
    with Visitor(host) as ann:
        chat = ann.chat("personal")
        ann.headers["Origin"] = "https://other.example"

        refused = chat.request(chat.body("Hello"), ann.headers)

        assert check_problem(refused, 403)["code"] == "foreign_origin"
        with pytest.raises(InvalidStatus, match="403"):
            ann.socket()
