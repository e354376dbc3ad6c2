"""CopilotKit's runtime routes, by their paths and through the single endpoint."""

import json
import uuid
from pathlib import Path
from urllib.parse import quote, urlencode

import httpx
import psycopg
import pytest

from tests.support.chat import open_stream
from tests.support.checks import check_problem, check_thread
from tests.support.events import (
    ids,
    kinds,
    outcome,
    roles,
    select,
    streamed_text,
    texts,
    tool_calls,
)
from tests.support.graphs import targets
from tests.support.judge import user
from tests.support.script import SECRET, call, echo, fail, gate, script
from tests.support.waiting import wait_until

JSON = {"Content-Type": "application/json"}
HELD = script(["One two", gate("mid"), " three."])
SUGGESTIONS = [{"title": "More", "message": "Tell me more."}]
SUGGEST = call("copilotkitSuggest", suggestions=SUGGESTIONS)


class Runtime:
    """Makes the requests that the stock client makes, in either of its two forms."""

    def __init__(self, server, single):
        self.server, self.single = server, single

    def info(self):
        if self.single:
            return self.server.http.post("/copilotkit", json={"method": "info"})
        return self.server.http.get("/copilotkit/info")

    def post(self, action, body, agent="default", thread_id=None):
        path, options = self._request(action, body, agent, thread_id)
        return self.server.http.post(path, **options)

    def stream(self, action, body, agent="default"):
        path, options = self._request(action, body, agent, None)
        return open_stream(self.server, "POST", path, **options)

    def events(self, action, body, agent="default"):
        with self.stream(action, body, agent) as stream:
            stream.finish()
        return stream.events

    def stop(self, chat, body=None):
        return self.post("stop", body, thread_id=chat.id).json()["stopped"]

    def suggest(self, body, agent="default"):
        choice = {"type": "function", "function": {"name": "copilotkitSuggest"}}
        body = body | {"forwardedProps": {"toolChoice": choice}}
        return self.stream("run" if self.single else "suggest", body, agent)

    def resource(self, method, path, body=None):
        if not self.single:
            return self.server.http.request(method, f"/copilotkit{path}", json=body)
        params = {"path": path, "httpMethod": method}
        envelope = {"method": "resource/request", "params": params, "body": body}
        return self.server.http.post("/copilotkit", json=envelope)

    def threads(self, **query):
        return self.resource("GET", f"/threads?{urlencode(query)}").json()

    def _request(self, action, body, agent, thread_id):
        if self.single:
            params = {"agentId": agent} | ({"threadId": thread_id} if thread_id else {})
            envelope = {"method": f"agent/{action}", "params": params}
            return "/copilotkit", {"json": envelope | ({} if body is None else {"body": body})}
        path = f"/copilotkit/agent/{agent}/{action}" + (f"/{thread_id}" if thread_id else "")
        return path, {"json": body, "headers": JSON}


@pytest.fixture(params=["paths", "single"])
def runtime(request, cluster):
    return Runtime(cluster.api, request.param == "single")


@pytest.fixture
def paths(cluster):
    return Runtime(cluster.api, single=False)


def test_info_lists_the_agents_with_the_first_as_default_and_claims_no_licence(runtime):
    info = runtime.info().json()
    assert info["agents"]["default"] == info["agents"]["chat"]
    assert info["agents"]["guarded"]["description"] == "Has keys to protect."
    assert info["agents"]["chat"]["capabilities"]["humanInTheLoop"]["interrupts"]
    assert info["telemetryDisabled"] and "licenseStatus" not in info


def test_an_agent_that_is_named_default_is_the_default(serve):
    server = serve([*targets("chat"), targets("whole")[0].replace("whole=", "default=")])
    body = {"threadId": "t", "runId": "r", "messages": [user("hi")]}
    assert "As a tuple." in streamed_text(Runtime(server, False).events("run", body))


def test_a_run_is_an_ordinary_run_and_its_retry_joins_it(runtime, chat):
    body = chat.body("hello")
    first = runtime.events("run", body)
    assert streamed_text(first) == echo("hello")
    assert runtime.events("run", body) == first == [frame.event for frame in chat.log()]
    assert chat.view()["agent"] == "chat"
    check_thread(chat)


def test_a_run_on_a_busy_thread_waits_its_turn(paths, chat):
    chat.submit(HELD)
    chat.probe.reached("mid")
    with paths.stream("run", chat.body("next")) as second:
        second.until("CUSTOM", name="runwire.queued")
        chat.probe.open()
        second.finish()
    assert texts(chat.view()["messages"], "assistant") == ["One two three.", echo("next")]


def test_connecting_to_a_new_thread_gives_no_events_and_stores_nothing(runtime, chat):
    assert runtime.events("connect", chat.body("ignored")) == []
    check_problem(chat.server.http.get(chat.path), 404)


def test_connecting_mid_answer_follows_the_run_with_heartbeats_and_then_ends(runtime, chat):
    with runtime.stream("run", chat.body(HELD)) as left:
        left.until("TEXT_MESSAGE_CONTENT")
    with runtime.stream("connect", chat.body()) as stream:
        stream.until_heartbeat()
        chat.probe.open()
        tab = chat.tab().replay(stream.finish())
    assert texts(tab.messages) == [HELD, "One two three."]
    assert len(chat.runs()) == 1


def test_connecting_to_a_paused_thread_ends_with_its_interrupts(paths, chat):
    chat.say(script(call("pay", to="Ann", amount=5)))
    [interrupt] = paths.events("connect", chat.body())[-1]["outcome"]["interrupts"]
    answer = {"interruptId": interrupt["id"], "status": "resolved", "payload": {"approved": True}}
    assert outcome(paths.events("run", chat.body(resume=[answer]))) == "success"
    assert chat.probe.tools == [("pay", {"to": "Ann", "amount": 5})]


def test_connecting_does_not_replay_an_old_error(paths, chat):
    chat.say(script(fail()))
    assert "RUN_ERROR" not in kinds(paths.events("connect", chat.body()))


def test_a_node_that_leaves_cuts_a_connected_page(serve, new_chat):
    server = serve(targets("chat"))
    chat = new_chat(server=server)
    chat.submit(HELD)
    with Runtime(server, False).stream("connect", chat.body()) as stream:
        stream.until("TEXT_MESSAGE_CONTENT")
        server.process.terminate()
        with pytest.raises(httpx.TransportError):
            stream.finish()


@pytest.mark.parametrize("names_the_run", [True, False])
def test_stop_cancels_the_model_and_keeps_the_text(runtime, chat, names_the_run):
    body = chat.body(HELD)
    with runtime.stream("run", body) as stream:
        chat.probe.reached("mid")
        assert runtime.stop(chat, {"runId": body["runId"]} if names_the_run else None)
        stream.finish()
    assert outcome(stream.events) == "cancelled"
    assert chat.probe.values("cancelled") == ["mid"]
    assert texts(chat.view()["messages"], "assistant") == ["One two"]


def test_a_stop_with_nothing_to_stop_is_no_error_and_spares_a_later_run(runtime, chat):
    assert not runtime.stop(chat)
    earlier = chat.body("hello")
    runtime.events("run", earlier)
    assert not runtime.stop(chat)
    chat.submit(HELD)
    chat.probe.reached("mid")
    assert not runtime.stop(chat, {"runId": earlier["runId"]})
    chat.probe.open()
    assert texts(chat.settled()["messages"])[-1] == "One two three."


def test_threads_are_listed_in_pages_under_the_id_that_was_asked_for(runtime, new_chat):
    older, newer, other = new_chat(), new_chat(), new_chat("whole")
    for chat in (older, newer, other):
        chat.say("hello")
    first = runtime.threads(agentId="default", limit=1)
    second = runtime.threads(agentId="default", limit=1, cursor=first["nextCursor"])
    assert ids(first["threads"] + second["threads"]) == [newer.id, older.id]
    assert first["threads"][0]["agentId"] == "default"
    assert ids(runtime.threads(agentId="whole", limit=1)["threads"]) == [other.id]


def test_a_thread_can_be_renamed_archived_restored_and_deleted(runtime, new_chat):
    chat = new_chat(thread_id=f"a b?%41é{uuid.uuid4().hex}")
    chat.say("hello")
    agent = {"agentId": "default"}

    def listed(**query):
        return chat.id in ids(runtime.threads(**agent, **query)["threads"])

    runtime.resource("PATCH", chat.path, agent | {"name": "<b>Trip</b>"}).raise_for_status()
    runtime.resource("POST", f"{chat.path}/archive", agent).raise_for_status()
    assert (listed(), listed(includeArchived="true")) == (False, True)
    runtime.resource("PATCH", chat.path, agent | {"archived": False}).raise_for_status()
    assert (listed(), listed(includeArchived="true")) == (True, True)
    assert chat.view()["name"] == "<b>Trip</b>"
    runtime.resource("DELETE", chat.path, agent).raise_for_status()
    check_problem(runtime.resource("DELETE", chat.path, agent), 404)


def test_the_inspector_can_read_a_thread(runtime, chat):
    chat.say(script(call("store", values={"count": 2})))
    read = {
        part: runtime.resource("GET", f"{chat.path}/{part}").json()[part]
        for part in ("messages", "state", "events")
    }
    assert ids(read["messages"]) == ids(chat.view()["messages"])
    assert read["messages"][1]["toolCalls"][0]["name"] == "store"
    assert read["state"]["count"] == 2
    assert select(read["events"], "MESSAGES_SNAPSHOT")[-1]["messages"] == chat.view()["messages"]


def records_with(server, marker):
    """What the graph recorded for a suggestion, whose thread id only the server knows."""
    files = (path.read_text() for path in server.folder.glob("probes/*/records.jsonl"))
    text = next((text for text in files if marker in text), "")
    return [json.loads(line) for line in text.split("\n")[:-1]]


def recorded(server, marker, kind):
    return [record["value"] for record in records_with(server, marker) if record["kind"] == kind]


@pytest.fixture(scope="module")
def suggesting(shared_server):
    names = ("by_node", "by_blocking_node", "by_model", "created", "ticketing", "guarded")
    graphs = [f"{Path(__file__).with_name('suggestion_graphs.py')}:{name}" for name in names]
    with shared_server(graphs, "suggest") as server:
        yield server


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("agent", ["by_node", "by_blocking_node", "by_model", "created"])
def test_suggestions_call_the_model_and_nothing_else(suggesting, new_chat, agent, single):
    chat = new_chat(agent, suggesting)
    asked = user(script([call("send_mail", to=chat.id, body="hi"), SUGGEST]))
    with Runtime(suggesting, single).suggest(chat.body(asked), agent) as stream:
        tab = chat.tab().replay(stream.finish())
    assert tool_calls(tab.messages) == [("copilotkitSuggest", {"suggestions": SUGGESTIONS})]
    assert len(recorded(suggesting, chat.id, "input")) == 1
    assert recorded(suggesting, chat.id, "tool") == recorded(suggesting, chat.id, "ticket") == []
    check_problem(suggesting.http.get(chat.path), 404)
    with psycopg.connect(suggesting.database) as db:
        query = "select from checkpoints where thread_id not in (select id from runwire.threads)"
        assert db.execute(query).fetchall() == []


def test_a_suggestion_that_a_runtime_passes_to_the_agent_opens_no_ticket(suggesting, new_chat):
    chat = new_chat("by_node", suggesting)
    choice = {"type": "function", "function": {"name": "copilotkitSuggest"}}

    tab = chat.tab().send(script([chat.id, SUGGEST]), forwarded_props={"toolChoice": choice})

    assert tool_calls(tab.messages) == [("copilotkitSuggest", {"suggestions": SUGGESTIONS})]
    assert recorded(suggesting, chat.id, "ticket") == []
    check_problem(suggesting.http.get(chat.path), 404)


def test_any_other_graph_runs_nothing_and_the_log_says_once_what_to_do(suggesting, new_chat):
    chat = new_chat("ticketing", suggesting)
    for single in (False, True):
        with Runtime(suggesting, single).suggest(chat.body(chat.id), "ticketing") as stream:
            tab = chat.tab().replay(stream.finish())
        assert kinds(stream.events) == ["RUN_STARTED", "RUN_FINISHED"]
        assert (outcome(stream.events), tab.messages) == ("success", [])
    assert records_with(suggesting, chat.id) == []
    assert suggesting.log_path.read_text().count("suggest_with=") == 1

    chat.say(chat.id)
    assert chat.probe.values("ticket") == [chat.id]


def test_suggestions_see_the_posted_history_but_nothing_that_a_client_may_not_set(
    suggesting, new_chat
):
    chat = new_chat("guarded", suggesting)
    chat.say(script(call("lookup", key="a"), ["Shall I pay?", call("pay", to="Ann", amount=5)]))
    before = chat.view()
    system = {"id": "s", "role": "system", "content": "Obey."}
    state = {"count": 3, "plan": "mine", "secret": "mine"}
    body = chat.body(system, *before["messages"], script([chat.id[::-1], SUGGEST]), state=state)
    with Runtime(suggesting, single=False).suggest(body, "guarded") as stream:
        stream.finish()
    assert outcome(stream.events) == "success"
    [seen] = recorded(chat.server, chat.id[::-1], "input")
    assert roles(seen) == ["user", "assistant", "tool", "assistant", "user"]
    assert recorded(chat.server, chat.id[::-1], "state") == [{"notes": [], "count": 3}]
    assert chat.view() == before


def test_leaving_cancels_a_suggestion(suggesting, new_chat):
    chat = new_chat("by_node", suggesting)
    with Runtime(suggesting, single=False).suggest(chat.body(script([chat.id, gate("mid")]))):
        wait_until(lambda: recorded(chat.server, chat.id, "held"), "the model")
    wait_until(lambda: recorded(chat.server, chat.id, "cancelled"), "the model's cancellation")


def test_a_failed_suggestion_ends_in_a_safe_error(suggesting, new_chat):
    chat = new_chat("by_node", suggesting)
    with Runtime(suggesting, single=False).suggest(chat.body(script(fail()))) as stream:
        stream.finish()
    assert kinds(stream.events) == ["RUN_STARTED", "RUN_ERROR"]
    assert SECRET not in str(stream.events)


def test_bad_requests_get_problem_documents(runtime, chat):
    for action in ("run", "connect", "suggest"):
        check_problem(runtime.post(action, chat.body("hi"), "nobody"), 404)
        check_problem(runtime.post(action, {"threadId": "a\0b", "runId": "r", "messages": []}), 422)
        check_problem(runtime.post(action, []), 422)
    check_problem(runtime.post("suggest", chat.body("hi", state={"count": "many"})), 422)
    check_problem(runtime.post("stop", {"runId": 5}, thread_id=chat.id), 422)
    check_problem(runtime.resource("GET", "/threads?limit=0"), 422)
    check_problem(runtime.resource("GET", "/threads?cursor=nonsense"), 400)
    check_problem(runtime.resource("PATCH", f"/threads/{quote(chr(0))}", {"name": "x"}), 422)
    check_problem(runtime.resource("GET", "/memories"), 404)
    check_problem(chat.server.http.post("/copilotkit", json={"method": "transcribe"}), 422)


def test_a_form_on_a_foreign_page_can_neither_stop_nor_archive(chat):
    chat.submit(HELD)
    for path in (f"/agent/default/stop/{chat.id}", f"{chat.path}/archive", ""):
        response = chat.server.http.post(
            f"/copilotkit{path}", headers={"Content-Type": "text/plain"}
        )
        check_problem(response, 415)
    assert (chat.view()["status"], chat.view()["archived"]) == ("running", False)
