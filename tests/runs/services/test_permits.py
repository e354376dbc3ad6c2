"""A project's handlers, on every route, command, feed and inbox of a real server."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx
import psycopg
import pytest

from tests.api.auth.test_gate import (
    COMMANDS,
    OPEN,
    PRIVATE,
    ROUTES,
    answer_to,
    command_for,
    paused_chat,
    request_for,
)
from tests.support.chat import all_pages, get_json, open_stream
from tests.support.checks import check_problem
from tests.support.postgres import create_database
from tests.support.script import call, gate, script
from tests.support.server import Server
from tests.support.servers import POLICY
from tests.support.users import Caller, check_turned_away, is_stored, rows_of
from tests.support.waiting import wait_until

GRAPHS = Path(POLICY).parent
NOTHING = dict.fromkeys(["threads", "assistants", "crons", "store"], False)
LOOKING = """
from langgraph.graph import START, MessagesState, StateGraph
from runwire import Agent

def look(state, config):
    given = config["configurable"]
    has_tab = "tab" in given.get("forwarded_props", {})
    return {"messages": [("ai", f"{given.get('org')} {has_tab}")]}

graph = Agent(StateGraph(MessagesState).add_node(look).add_edge(START, "look"), client_context=True)
"""


class Member(Caller):
    def __init__(self, server, **fields):
        super().__init__(server, uuid.uuid4().hex, uuid.uuid4().hex)
        self.file, self.fields = server.folder / f"{self.token}.user", {"identity": self.name}
        self.become(plan="plan-" + self.name, **fields)

    def become(self, **fields):
        self.fields |= fields
        self.file.with_suffix(".draft").write_text(json.dumps(self.fields))
        self.file.with_suffix(".draft").replace(self.file)


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("teams")
    graphs = {"batched": f"{GRAPHS}/agents.py:batched", "personal": f"{GRAPHS}/secured.py:personal"}
    config = {
        "graphs": graphs | {"looking": "looking.py:graph"},
        "auth": {"path": f"{Path(__file__).with_name('teams.py')}:auth"},
    }
    (folder / "looking.py").write_text(LOOKING)
    (folder / "langgraph.json").write_text(json.dumps(config))
    # With a short lease, Postgres would end a transaction that waits for a handler.
    settings = {"recheck_seconds": 0.2, "lease_seconds": 600}
    with Server(["--policy", POLICY], create_database(postgres), folder, **settings) as server:
        yield server


@pytest.fixture
def member(server):
    """Make users, by default all of one new team."""
    team = uuid.uuid4().hex
    with ExitStack() as stack:
        yield lambda **fields: stack.enter_context(Member(server, **{"team": team, **fields}))


def listed(caller, path="/threads", key="id", **query):
    return [one[key] for one in all_pages(caller, path, path[1:], limit=1, **query)]


def inbox(caller, **query):
    return listed(caller, "/approvals", "threadId", **query)


@pytest.mark.parametrize("change", [{"team": "another"}, {"verdicts": NOTHING}])
def test_a_filter_or_a_refusal_keeps_even_the_owner_from_every_route_and_command(
    server, member, change
):
    chat = paused_chat(ann := member())
    before = rows_of(server.database, chat.id)
    ann.become(**change)

    for method, path in ROUTES:
        status, body = answer_to(ann, request_for(method, path, chat.ids))
        if "team" in change and path.startswith(("/memories", "/langgraph/store")):
            continue  # They have no metadata, and stay their owner's.
        assert PRIVATE not in body, path
        if "{thread_id}" in path:
            assert status in (403, 404), path
        elif path != "/events" and not (OPEN.fullmatch(path) or path.endswith("/suggest")):
            assert chat.id not in body, path
    socket = ann.socket()
    for kind in set(COMMANDS) - {"unsubscribe"}:
        ack = socket.do(command_for(kind, chat.ids))
        assert ack["error"]["code"] in ("forbidden", "thread_not_found"), kind
    assert rows_of(server.database, chat.id) == before


def test_a_team_lists_reads_approves_and_deletes_together(member):
    ann, bob, outsider = member(), member(), member(team="another")
    first, second = paused_chat(ann), paused_chat(bob)

    assert listed(bob) == inbox(bob) == [second.id, first.id]
    assert first.id not in [*listed(outsider), *inbox(outsider)]
    shared = bob.chat("batched", first.id)
    shared.apply("approve", interruptId=first.ids["interrupt_id"])
    assert shared.settled()["metadata"] == {"team": ann.fields["team"], "plan": ann.fields["plan"]}
    assert len(first.probe.tools) == 1
    assert bob.http.delete(first.path).status_code == 204
    assert (inbox(ann, status="decided"), inbox(bob, status="decided")) == ([first.id], [])


def test_each_action_has_its_own_verdict(member):
    chat = paused_chat(ann := member())
    reader = member(verdicts={"threads": None, "threads.read": {"team": ann.fields["team"]}})
    cleaner = member(verdicts={"threads": None, "threads.delete": True})

    watched = reader.chat("batched", chat.id)
    assert watched.view()["owner"] == ann.name
    assert listed(reader) == inbox(reader) == []
    assert watched.refuse("approve", interruptId=chat.ids["interrupt_id"])["code"] == "forbidden"
    check_problem(reader.http.patch(chat.path, json={"name": "Mine"}), 403)
    check_problem(cleaner.http.get(chat.path), 404)
    assert cleaner.http.delete(chat.path).status_code == 204


def test_a_policy_lets_more_people_in_but_not_past_a_refusal(member):
    chat, support = paused_chat(member()), member(team="another", roles=["support"])
    own = paused_chat(support)

    assert support.http.get(chat.path).status_code == 200
    assert inbox(support)[:2] == [own.id, chat.id]
    support.become(verdicts=NOTHING)
    check_problem(support.http.get(chat.path), 403)


@pytest.mark.parametrize(
    "verdicts",
    [
        {"threads.create": False},
        {"threads.create_run": False},
        {"threads.read": {"never": "stamped"}},
        {"threads.create_run": {"team": {"$in": ["red"]}}},
    ],
)
def test_a_refused_run_makes_no_thread(server, member, verdicts):
    chat = member(verdicts=verdicts).chat("batched")

    check_problem(chat.request(chat.body("Hello")), 403)
    job = {"input": {"messages": ["Hello"]}, "threadId": chat.id}
    check_problem(chat.server.http.post("/agents/batched/runs", json=job), 403)

    assert not any(rows_of(server.database, chat.id).values())


def test_no_client_gets_round_a_stamp(member):
    chat = (ann := member()).chat("batched")
    stamps = {"team": ann.fields["team"], "plan": ann.fields["plan"]}
    given = {"team": "another", "plan": stamps["plan"], "topic": "a"}
    chat.post(chat.body("Hello", forwardedProps={"threadMetadata": given})).finish()

    for changes in ({"team": "another"}, {"team": None}, {"plan": "gold"}):
        check_problem(ann.http.patch(chat.path, json={"metadata": changes}), 403)
    changed = ann.http.patch(chat.path, json={"metadata": stamps | {"topic": "b"}})
    assert changed.json()["metadata"] == stamps | {"topic": "b"}

    ann.become(verdicts={"threads": {"topic": "b"}})
    check_problem(ann.http.patch(chat.path, json={"metadata": {"topic": "c"}}), 403)
    ann.become(moves_to="blue")
    assert ann.http.patch(chat.path, json={"name": "x"}).json()["metadata"]["team"] == "blue"


def test_a_thread_from_before_the_handlers_stays_its_owners_until_it_is_shared(server, member):
    ann, bob = member(), member()
    chat = paused_chat(ann)
    with psycopg.connect(server.database) as connection:
        sql = "update runwire.threads set (metadata, filterable, stamped) = (null, null, null)"
        connection.execute(f"{sql} where id = %s", [chat.id])

    assert listed(ann) == inbox(ann) == [chat.id] and listed(bob) == inbox(bob) == []
    chat.apply("approve", interruptId=chat.ids["interrupt_id"])
    check_problem(bob.http.get(chat.path), 404)
    check_problem(ann.http.patch(chat.path, json={"metadata": {"team": "another"}}), 403)
    ann.http.patch(chat.path, json={"metadata": {"team": ann.fields["team"]}})
    assert listed(bob) == [chat.id]


def test_the_handlers_of_crons_guard_schedules_and_those_of_threads_their_ticks(member):
    ann, job = member(), {"agent": "batched", "input": {"messages": ["Hello"]}}
    yearly, team = job | {"cron": "0 0 1 1 *"}, ann.fields["team"]
    first = ann.http.post("/schedules", json=yearly | {"metadata": {"team": "another"}}).json()
    ann.become(team="a fourth")
    second, path = ann.http.post("/schedules", json=yearly).json(), f"/schedules/{first['id']}"

    assert first["metadata"]["team"] == team and listed(ann, "/schedules") == [second["id"]]
    calls = [("GET", path), ("GET", f"{path}/runs"), ("PATCH", path), ("DELETE", path)]
    for verdicts, status in (({}, 404), ({"crons": False}, 403)):
        ann.become(verdicts=verdicts)
        for method, url in calls:
            check_problem(ann.http.request(method, url, json={"paused": True}), status)
    for verdicts in ({"crons.create": False}, {"threads.create_run": False}):
        ann.become(verdicts=verdicts)
        check_problem(ann.http.post("/schedules", json=yearly), 403)

    ann.become(team=team, verdicts={})
    assert ann.http.post("/schedules", json=job | {"afterSeconds": 0}).status_code == 201
    bob = member()
    assert wait_until(lambda: listed(bob, key="owner"), "the tick") == [ann.name]


def test_the_handlers_of_the_store_guard_memories_and_may_move_them(member):
    ann, item = member(prefix="moved"), "/memories/item?namespace=notes&key=a"

    assert ann.http.put(item, json={"value": {"text": "Hi"}}).is_success
    assert ann.http.get(item).json()["namespace"] == ["moved", "notes"]
    check_problem(member(prefix="moved").http.get(item), 404)
    ann.become(verdicts={"store": False})
    calls = [("GET", "/memories"), ("GET", "/memories/namespaces")]
    for method, url in calls + [(method, item) for method in ("GET", "PUT", "DELETE")]:
        check_problem(ann.http.request(method, url, json={"value": {}}), 403)


def test_each_turn_on_a_shared_thread_has_its_own_caller_and_memories(server, member):
    ann, bob = member(), member()
    hers = ann.chat("personal")
    his = bob.chat("personal", hers.id)
    hers.submit(script([gate("held"), call("whoami"), call("remember", text="hers")]))
    hers.probe.reached("held")

    said = script([call("whoami"), call("remember", text="his")])
    steer = his.offer("steer", message={"id": "m2", "content": said})
    his.submit(script(call("whoami")), if_busy="steer")
    hers.probe.open()
    assert his.socket.final(steer)["status"] == "applied"
    hers.until_runs(3)
    hers.settled()

    assert [seen[0] for seen in hers.probe.values("caller")] == [ann.name, bob.name, bob.name]
    assert hers.probe.values("plan") == [one.fields["plan"] for one in (ann, bob, bob)]
    assert hers.probe.values("memories") == [["hers"], ["his"]]
    assert not is_stored(server.database, hers.id, bob.fields["plan"])


def test_a_turn_has_the_context_that_a_handler_imposes_and_never_anothers(member):
    hers = member().chat("looking")
    hers.post(hers.body("Hello", forwardedProps={"context": {"org": "hers"}, "tab": 7})).finish()
    member().chat("looking", hers.id).apply("follow_up", message={"id": "m2", "content": "Hi"})
    bound = member(imposes={"org": "imposed"}).chat("looking", hers.id)
    bound.post(bound.body("Hello", forwardedProps={"context": {"org": "chosen"}})).finish()

    replies = [message["content"] for message in hers.view()["messages"][1::2]]
    assert replies == ["hers True", "None False", "imposed False"]


def test_a_command_does_not_bring_back_what_a_handler_took_from_the_context(member):
    chat = member(removes="org").chat("looking")
    chat.post(chat.body("Hello", forwardedProps={"context": {"org": "chosen"}})).finish()
    chat.apply("follow_up", message={"id": "m2", "content": "Hi"})

    replies = [message["content"] for message in chat.settled()["messages"][1::2]]
    assert replies == ["None False", "None False"]


@pytest.mark.parametrize("action", ["create", "read"])
def test_no_thread_is_locked_while_a_handler_is_asked(server, member, action):
    hers, bob = member().chat("looking"), member(team="another", waits_at=action)
    waits, his = server.folder / f"{bob.name}.waits", bob.chat("looking", hers.id)
    ask = partial(his.request, his.body("Hi"))
    if action == "read":  # It is asked only to choose between 403 and 404.
        hers.say("Hello")
        ask = partial(bob.http.delete, hers.path)

    with ThreadPoolExecutor() as pool:
        asked = pool.submit(ask)
        wait_until(waits.exists, "the handler")
        try:
            hers.say("Still mine")
        finally:
            waits.unlink()
        check_problem(asked.result(), 404)


def test_a_tick_waits_for_a_handler_that_is_failing(server, member):
    ann, job = member(), {"id": "once", "agent": "looking", "input": {"messages": ["Hello"]}}
    ann.http.post("/schedules", json=job | {"cron": "* * * * * *"})
    (down := server.folder / f"{ann.name}.down").touch()

    failed = wait_until(lambda: (s := get_json(ann, "/schedules/once"))["error"] and s, "a failure")
    down.unlink()
    ann.http.delete("/schedules/once")

    assert failed["refusedTicks"] == 0


def test_who_leaves_a_team_loses_their_feeds_and_commands(member):
    chat, bob = paused_chat(member()), member()
    shared = bob.chat("batched", chat.id)
    feed, socket = shared.feed(), bob.socket()
    socket.do(command_for("unsubscribe", chat.ids))

    with open_stream(bob, "GET", "/approvals/events") as approvals:
        approvals.until(where=lambda page: page["approvals"])
        bob.become(team="a third")
        approvals.until(where=lambda page: not page["approvals"])
    with pytest.raises(httpx.TransportError):
        feed.finish()
    edit = lambda: socket.do(command_for("rewind", chat.ids | {"message_id": "x"}))  # noqa: E731
    wait_until(lambda: edit()["error"]["code"] == "thread_not_found", "the socket's recheck")
    bob.file.unlink()
    check_turned_away(socket, 401, "unauthorized")


def test_a_socket_is_no_more_open_than_a_post(member):
    reader = member(reads_only=True)

    assert reader.http.get("/threads").status_code == 200
    check_turned_away(reader.socket(), 403, "forbidden")


def test_a_thread_with_no_agent_is_stamped_and_shared_like_any_other(member):
    ann, bob, stranger = member(), member(), member(team=uuid.uuid4().hex)
    made = ann.http.post("/langgraph/threads", json={"metadata": {"team": "mine"}}).json()
    path = f"/langgraph/threads/{made['thread_id']}"

    def found_by(caller, **metadata):
        return caller.http.post("/langgraph/threads/count", json={"metadata": metadata}).json()

    assert made["metadata"]["team"] != "mine"
    assert (found_by(bob), found_by(stranger), found_by(stranger, **made["metadata"])) == (1, 0, 0)
    assert bob.http.patch(path, json={"metadata": {"team": None}}).status_code == 403
    keeper = member(verdicts={"threads.delete": False})
    assert keeper.http.patch(path, json={"ttl": {"ttl": 1}}).status_code == 403
    bob.chat("batched", made["thread_id"]).say("Hi")
    assert (found_by(ann, graph_id="batched"), found_by(stranger, graph_id="batched")) == (1, 0)
