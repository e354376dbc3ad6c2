"""Runwire mounted behind the login of the app in `host.py`."""

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from tests.support.checks import check_problem
from tests.support.events import outcome
from tests.support.script import call, gate, script
from tests.support.users import Caller, Visitor, bearer, check_turned_away, token_for
from tests.support.waiting import PATIENCE_SECONDS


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
        feed, run = chat.feed(), chat.post(chat.body(script(gate("start"))))
        chat.apply("unsubscribe")

        ann.session.unlink()

        check_turned_away(chat.socket, 401, "unauthorized")
        for stream in (feed, run):
            with pytest.raises(httpx.TransportError):
                stream.finish()


def test_a_run_is_streamed_to_its_end_though_the_logins_token_expires(host):
    token, said = token_for("ann", 3), script(["Early", gate("mid"), " late."])
    with Caller(host, None) as ann:
        chats = [ann.chat("personal"), ann.chat("personal")]
        ways = [bearer(token), {"Cookie": f"token={token}"}]
        runs = [chat.post(chat.body(said), way) for chat, way in zip(chats, ways, strict=True)]

        with pytest.raises(httpx.TransportError):
            chats[0].feed(bearer(token)).finish()

        for chat, run in zip(chats, runs, strict=True):
            chat.probe.open()
            run.finish()
            assert outcome(run.events) == "success"


def test_a_watcher_who_loses_the_grant_is_cut_off(host):
    with Visitor(host) as ann, Visitor(host, roles=["support"]) as helper:
        chat = ann.chat("personal")
        chat.say("Hello")
        watched = helper.chat("personal", chat.id)
        feed = watched.feed()
        watched.apply("subscribe")

        helper.give(roles=[])

        with pytest.raises(httpx.TransportError):
            feed.finish()
        with pytest.raises(ConnectionClosed, match="1012"):
            watched.socket.until(lambda _: False, "the socket to close")
        check_problem(helper.http.get(chat.path), 404)


def test_with_no_operators_nobody_reads_the_figures(host):
    with Visitor(host) as ann:
        for path in ("/metrics", "/stats"):
            assert "RUNWIRE_OPERATORS" in check_problem(ann.http.get(path), 403)["detail"]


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
