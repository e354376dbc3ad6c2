"""Which tokens count, and for how long."""

import json
import threading
import time

import httpx
import jwt
import pytest

from runwire import Runwire, Settings
from runwire.client import Client, Rejected
from runwire.errors import Refusal, SetupError
from tests.api.auth.issuer import CLAIMS, Issuer, fetch_eagerly
from tests.support.chat import open_stream
from tests.support.checks import check_problem
from tests.support.commands import Command
from tests.support.events import outcome
from tests.support.graphs import targets
from tests.support.postgres import create_database
from tests.support.script import call, gate, script
from tests.support.server import Server
from tests.support.users import SECRET, Caller, bearer, check_turned_away, token_for

BAD = {
    "expired": token_for("ann", -5),
    "not yet valid": token_for("ann", nbf=2**33),
    "for another app": token_for("ann", aud="billing"),
    "for other apps": token_for("ann", aud=["billing", "runwire-admin"]),
    "unsigned": jwt.encode({"sub": "ann"}, None, "none"),
    "no subject": jwt.encode({"name": "ann"}, SECRET),
    "empty subject": token_for(""),
    "NUL in the subject": token_for("a\0"),
    "number as subject": jwt.api_jws.encode(b'{"sub": 1}', SECRET),
    "list as expiry": jwt.api_jws.encode(b'{"sub": "a", "exp": []}', SECRET),
    "no JWT": "a.b.c",
}


@pytest.mark.parametrize("fault", BAD)
def test_a_faulty_token_is_refused_and_not_repeated(secured, fault):
    response = secured.http.get("/threads", headers=bearer(BAD[fault]))
    check_problem(response, 401)
    assert BAD[fault] not in response.text


def test_a_token_may_name_runwire_and_come_from_a_clock_that_is_ahead(secured):
    ahead = int(time.time()) + 10
    assert status(secured, token_for("ann", nbf=ahead, iat=ahead)) == 200
    assert status(secured, token_for("ann", aud=["billing", "runwire"])) == 200
    assert status(secured, token_for("ann", -1)) == 401


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"jwt_secret": "x" * 31}, "openssl rand -hex 32"),
        ({"jwks_url": "http://127.0.0.1/keys"}, "RUNWIRE_JWT_AUDIENCE"),
        ({"jwks_url": "http://127.0.0.1/keys", "jwt_secret": SECRET}, "RUNWIRE_JWT_ISSUER"),
    ],
)
@pytest.mark.server
def test_weak_token_settings_do_not_start(tmp_path, settings, advice):
    code, output = Command(tmp_path, "serve", *targets("chat"), "--port", 0, **settings).result()

    assert code == 1 and advice in output and len(output.splitlines()) == 1
    with pytest.raises(SetupError, match=advice):
        Runwire({}, Settings(**settings))


def test_a_token_in_the_url_does_not_count(secured):
    check_problem(secured.http.get("/threads", params={"access_token": token_for("ann")}), 401)


def test_a_page_can_ask_first_and_read_the_refusal(secured):
    origin = {"Origin": "http://localhost:5173"}
    asking = {
        "Access-Control-Request-Method": "GET",
        "Access-Control-Request-Headers": "authorization",
    }
    assert secured.http.options("/threads", headers=origin | asking).status_code == 200
    refused = secured.http.get("/threads", headers=origin)
    assert refused.headers["access-control-allow-origin"] == origin["Origin"]


def test_streams_polls_and_sockets_end_with_their_token_unless_it_is_renewed(secured, sign_in):
    idle, chat = (ann := sign_in()).chat(), ann.chat()
    cursors = {"threads": {idle.id: idle.say("Hello")[-1].cursor}}
    chat.submit(script(["Early", gate("mid"), " late."]))

    with Caller(secured, token_for(ann.name, 3)) as brief:
        plain, renewed = brief.socket(), brief.socket()
        renewed.socket.send(json.dumps({"type": "auth", "token": ann.token}))
        stream = brief.chat(thread_id=chat.id).feed()

        polled = brief.http.post("/events?wait=30", json=cursors, timeout=20)
        assert polled.status_code == 401 or polled.json() == {"frames": []}
        with pytest.raises(httpx.TransportError):
            stream.finish()
        expiry = jwt.decode(brief.token, options={"verify_signature": False})["exp"]
        assert time.time() > expiry - 0.1
        check_turned_away(plain, 401, "unauthorized")

        renewed.do(chat.command("subscribe", after=stream.cursor or 0))
        chat.probe.open()
        assert outcome([renewed.until_event(chat.id, "RUN_FINISHED")["event"]]) == "success"


def test_a_run_is_streamed_to_its_end_though_its_token_expires(serve):
    server = serve(targets("chat"), jwt_secret=SECRET, recheck_seconds=0.05)
    said = script(["Early", gate("mid"), " late."])
    with Caller(server, token_for("ann", 3)) as ann:
        plain, by_path, single = chats = [ann.chat() for _ in range(3)]
        envelope = {"method": "agent/run", "body": single.body(said)}
        runs = [
            plain.post(plain.body(said)),
            open_stream(ann, "POST", "/copilotkit/agent/chat/run", json=by_path.body(said)),
            open_stream(ann, "POST", "/copilotkit", json=envelope),
        ]

        with pytest.raises(httpx.TransportError):
            plain.run_events(plain.runs()[0]["id"]).finish()

        for chat, run in zip(chats, runs, strict=True):
            chat.probe.open()
            run.finish()
            assert outcome(run.events) == "success"


def test_a_socket_stays_with_the_user_who_opened_it(sign_in):
    control = sign_in().socket()
    control.socket.send(json.dumps({"type": "auth", "token": token_for("someone else")}))
    check_turned_away(control, 401, "unauthorized")


async def test_the_client_asks_for_a_new_token_and_goes_on(secured, new_chat):
    chat, asked = new_chat(server=secured), []

    async def fresh():
        asked.append(token_for("ann", 600 if asked else 2))
        if len(asked) > 1:
            chat.probe.open()
        return asked[-1]

    said, cursors = script(["Early", gate("mid"), " late."]), []
    Caller(secured, token_for("ann")).chat(thread_id=chat.id).submit(said)
    async with Client(secured.url, token=fresh) as client:
        async for frame in client.follow(chat.id, after=0):
            cursors.append(frame.cursor)
            if frame.event.type == "RUN_FINISHED":
                break
        assert cursors == list(range(1, len(cursors) + 1))
        assert len(asked) == 2
        assert (await client.follow_up(chat.id, "more")).status == "applied"


async def test_the_client_reports_a_bad_token_at_once(secured):
    async with Client(secured.url, token=BAD["expired"]) as client:
        with pytest.raises(Refusal, match="expired"):
            await client.stop("any")
        with pytest.raises(Rejected, match="expired"):
            await anext(client.subscribe("any"))


def test_the_commands_take_a_token(secured, sign_in, tmp_path):
    chat = (ann := sign_in()).chat("batched")
    said, where = script(call("send_mail", to="ann", body="Hello")), ["--url", secured.url]
    chatting = ["chat", "batched", "--thread", chat.id, "--token", ann.token, *where]

    assert Command(tmp_path, *chatting, typed=said).result()[0] == 0
    asked = chat.view()["interrupts"][0]["id"]
    assert (
        Command(tmp_path, "approvals", "approve", asked, *where, token=ann.token).result()[0] == 0
    )

    assert chat.approvals("decided")[0]["decisions"][0]["actor"] == ann.name


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as issuer:
        threading.Thread(target=issuer.serve_forever, daemon=True).start()
        yield issuer
        issuer.shutdown()


@pytest.fixture(scope="module")
def keyed(issuer, postgres, tmp_path_factory):
    settings = {
        "jwks_url": f"http://127.0.0.1:{issuer.server_port}/keys",
        "jwt_audience": CLAIMS["aud"],
        "jwt_issuer": CLAIMS["iss"],
        "recheck_seconds": 1,
        "operators": "prometheus",
    }
    folder = tmp_path_factory.mktemp("keyed")
    server = Server(targets("chat"), create_database(postgres), folder, "api", **settings)
    server.prepare = fetch_eagerly
    with server:
        yield server


def status(server, token, path="/threads"):
    return server.http.get(path, headers=bearer(token)).status_code


def test_audience_issuer_and_algorithm_are_checked(issuer, keyed):
    sign = issuer.add("rsa", "RS256")
    assert status(keyed, sign()) == 200
    assert status(keyed, sign(aud="another")) == status(keyed, sign(iss="another")) == 401
    assert status(keyed, sign(aud=None)) == 401
    public_as_secret = jwt.encode(CLAIMS, issuer.keys["rsa"]["n"], headers={"kid": "rsa"})
    assert status(keyed, public_as_secret) == 401


def test_with_only_an_issuer_a_token_for_another_app_is_refused(issuer, serve):
    keys = f"http://127.0.0.1:{issuer.server_port}/keys"
    sign = issuer.add("shared")
    server = serve(targets("chat"), jwks_url=keys, jwt_issuer=CLAIMS["iss"])

    assert status(server, sign(aud=None)) == 200
    refused = server.http.get("/threads", headers=bearer(sign(aud="billing")))
    assert "RUNWIRE_JWT_AUDIENCE" in check_problem(refused, 401)["detail"]


def test_withdrawing_a_key_cuts_a_run_that_has_outlived_its_token(issuer, keyed):
    with Caller(keyed, issuer.add("leaked")(exp=int(time.time()) + 3)) as ann:
        chat = ann.chat()
        run = chat.post(chat.body("No worker takes this"))
        with pytest.raises(httpx.TransportError):
            chat.feed().finish()

        del issuer.keys["leaked"]

        with pytest.raises((httpx.RemoteProtocolError, httpx.ReadError)):
            run.finish()


def test_only_operators_read_the_figures(issuer, keyed):
    sign = issuer.add("figures")
    for path in ("/metrics", "/stats"):
        assert status(keyed, sign(sub="prometheus"), path) == 200
        assert status(keyed, sign(), path) == 403


def test_a_new_key_works_at_once_and_a_withdrawn_one_ends_its_sockets(issuer, keyed):
    old = issuer.add("old")()
    with Caller(keyed, old) as ann:
        control = ann.socket()
        control.do(ann.chat().command("unsubscribe"))

        del issuer.keys["old"]
        assert status(keyed, issuer.add("new")()) == 200

        assert status(keyed, old) == 401
        check_turned_away(control, 401, "unauthorized")


def test_a_key_can_be_replaced_under_its_id_and_the_last_one_withdrawn(issuer, keyed):
    old = issuer.add("same")()
    assert status(keyed, old) == 200

    new = issuer.add("same")()
    assert status(keyed, new) == 200

    issuer.keys.clear()
    assert status(keyed, old) == status(keyed, new) == 401


def test_known_keys_outlast_an_outage_of_the_issuer(issuer, keyed):
    known = issuer.add("known")()
    assert status(keyed, known) == 200
    unknown = issuer.add("unknown")()
    keys, issuer.keys, before = issuer.keys, None, issuer.fetches

    assert status(keyed, unknown) == 503
    assert issuer.fetches > before
    assert status(keyed, known) == 200

    issuer.keys = keys
    assert status(keyed, unknown) == 200
