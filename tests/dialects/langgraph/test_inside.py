"""`get_client()` with no URL, in a graph and in a project's own app."""

import json
import uuid

import httpx
import pytest
from langgraph_sdk import get_client, get_sync_client

from runwire import Runwire, Settings
from tests.conftest import SERVERS
from tests.support import docs
from tests.support.graphs import targets
from tests.support.postgres import create_database
from tests.support.probe import Probe
from tests.support.server import Server
from tests.support.users import SECRET, bearer, token_for
from tests.support.waiting import wait_until

TARGETS = [f"{name}=tests.dialects.langgraph.inside_graphs:{name}" for name in ("calling", "made")]
TARGETS += targets("chat")


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory, pytestconfig):
    """Its graphs run on a worker with no routes, no sign-in of its own, and room for one run."""
    place = TARGETS, create_database(postgres), tmp_path_factory.mktemp("inside")
    with (
        Server(*place, "api", jwt_secret=SECRET) as api,
        Server(*place, "worker", max_runs=1, poll_seconds=0.1) as worker,
    ):
        pytestconfig.stash[SERVERS] += [api, worker]
        yield api


class User:
    def __init__(self, server, seconds=600):
        self.name, self._folder = uuid.uuid4().hex, server.folder
        self.headers = bearer(token_for(self.name, seconds, plan="gold"))
        self.sdk = get_sync_client(url=f"{server.url}/langgraph", headers=self.headers)

    def thread(self):
        thread_id = self.sdk.threads.create()["thread_id"]
        return thread_id, Probe(self._folder, thread_id)

    def start(self, **plan):
        thread_id, probe = self.thread()
        probe.run = thread_id, self.sdk.runs.create(thread_id, "calling", input=plan)["run_id"]
        return probe

    def result(self, **plan):
        return result_in(self.start(**plan))


def result_in(probe):
    return wait_until(lambda: probe.values("result"), "the graph's result")[-1]


@pytest.fixture
def ann(server):
    return User(server)


@pytest.mark.parametrize("how", ["delegate", "delegate_from_a_thread"])
def test_a_graph_starts_a_run_as_its_user_with_their_claims(ann, how):
    assert ann.result(do=how) == [ann.name, "gold"]


def test_a_run_does_not_give_back_the_state_that_a_graph_has_passed_to_it(ann):
    thread_id, _ = ann.thread()
    ann.result(do="pass_on", on=thread_id)

    assert [run["kwargs"]["input"] for run in ann.sdk.runs.list(thread_id)] == [None]


def test_a_graph_reads_its_users_threads_and_no_others(server, ann):
    own, others = ann.thread()[0], User(server).thread()[0]

    assert ann.result(do="read", on=own) == own
    assert ann.result(do="read", on=others) == 404


@pytest.mark.parametrize("prefix", ["/langgraph", "/noauth", "/noauth/langgraph"])
def test_a_request_that_looks_like_a_graphs_must_still_sign_in(server, prefix):
    response = server.http.post(f"{prefix}/threads/search", json={}, headers={"Host": "api"})

    assert response.status_code == 401


def test_runs_that_wait_for_runs_leave_them_their_places(ann):
    plan = {"do": "whoami"}
    for _ in range(3):
        plan = {"do": "delegate", "on": plan}

    assert ann.result(**plan) == [ann.name, "gold"]


def test_a_stream_comes_token_by_token_and_is_left_when_its_reader_is_stopped(ann):
    inner_id, inner = ann.thread()
    outer = ann.start(do="stream", on=inner_id)
    wait_until(lambda: outer.values("heard") == ["One"], "the first token")

    ann.sdk.runs.cancel(*outer.run)

    wait_until(lambda: inner.values("cancelled"), "the inner run to be cancelled")


@pytest.mark.parametrize(
    ("how", "result"),
    [
        *((how, 409) for how in ("wait", "stream", "join", "cancel", "join the next")),
        ("join the last", "done"),
    ],
)
def test_a_run_cannot_wait_on_its_own_thread(ann, how, result):
    thread_id, _ = ann.thread()
    ann.sdk.runs.wait(thread_id, "calling", input={"do": "whoami"})

    values = ann.sdk.runs.wait(thread_id, "calling", input={"do": "on_own_thread", "on": how})

    assert values["result"] == result


def test_a_factory_calls_as_the_user_of_a_run_and_of_a_read(ann):
    thread_id, _ = ann.thread()
    ann.sdk.store.put_item(["graphs"], "mine", {"node": "chosen"})

    ann.sdk.runs.wait(thread_id, "made", input={"do": "whoami"})

    assert ann.sdk.threads.get_history(thread_id)[1]["next"] == ["chosen"]


def test_a_task_that_outlives_its_run_has_no_rights(ann):
    probe = ann.start(do="outlive")
    ann.sdk.runs.join(*probe.run)

    probe.open("over")

    assert wait_until(lambda: probe.values("late"), "the late call") == [401]


@pytest.mark.thorough
def test_a_schedules_run_acts_as_its_owner(ann):
    thread_id, probe = ann.thread()
    options = {"schedule": "* * * * * *", "input": {"do": "delegate"}}
    cron = ann.sdk.crons.create_for_thread(thread_id, "calling", **options)

    wait_until(lambda: [ann.name, "gold"] in probe.values("result"), "a tick")

    ann.sdk.crons.delete(cron["cron_id"])


def test_the_user_outlasts_their_token_and_a_takeover(serve):
    settings = {"jwt_secret": SECRET, "lease_seconds": 1, "poll_seconds": 0.1}
    first = serve(TARGETS, **settings)
    ann = User(first, seconds=3)
    probe = ann.start(do="delegate", gate="before")
    probe.reached("before")
    second = serve(TARGETS, **settings)
    first.kill()
    wait_until(lambda: second.http.get("/threads", headers=ann.headers).is_error, "the expiry")

    probe.open("before")

    assert result_in(probe) == [ann.name, "gold"]


@pytest.mark.thorough
def test_a_deploy_hands_a_waiting_run_over_and_does_not_fail_it(serve):
    first = serve(TARGETS, poll_seconds=0.1)
    ann = User(first)
    inner_id, inner = ann.thread()
    outer = ann.start(do="stream", on=inner_id)
    inner.reached("mid")

    first.restart()
    inner.open("mid")

    assert result_in(outer) is None


async def test_two_servers_in_one_process_do_not_mix_and_none_answers_outside_a_run(
    postgres, tmp_path, monkeypatch
):
    from tests.dialects.langgraph.inside_graphs import calling

    monkeypatch.chdir(tmp_path)
    first, second = (
        Runwire({"calling": calling}, Settings(database_url=create_database(postgres)))
        for _ in range(2)
    )
    thread_id, results = str(uuid.uuid4()), []
    async with first.lifespan(), second.lifespan():
        for app in (first, second):
            transport, url = httpx.ASGITransport(app), "http://localhost/langgraph"
            async with httpx.AsyncClient(transport=transport, base_url=url) as http:
                if app is first:
                    await http.post("/threads", json={"thread_id": thread_id})
                body = {"assistant_id": "calling", "input": {"do": "read", "on": thread_id}}
                results.append((await http.post("/runs/wait", json=body)).json()["result"])
        with pytest.raises(httpx.HTTPStatusError, match="only within a run"):
            await get_client().threads.get(thread_id)

    assert results == [thread_id, 404]


PROJECT = """
import httpx
from fastapi import FastAPI
from langgraph_sdk import get_client

app, client = FastAPI(), get_client()


@app.post("/new")
async def new():
    try:
        return (await client.threads.create())["thread_id"]
    except httpx.HTTPStatusError as error:
        return error.response.status_code
"""


@pytest.mark.parametrize("is_guarded", [True, pytest.param(False, marks=pytest.mark.thorough)])
def test_a_route_of_the_projects_app_acts_as_the_user_that_it_has_signed_in(
    serve, tmp_path, is_guarded
):
    (tmp_path / "webapp.py").write_text(PROJECT)
    http = {"app": "./webapp.py:app", "enable_custom_route_auth": is_guarded}
    graphs = dict(target.split("=") for target in TARGETS)
    (tmp_path / "langgraph.json").write_text(json.dumps({"graphs": graphs, "http": http}))
    server = serve([], jwt_secret=SECRET)
    ann = User(server)

    made = server.http.post("/new", headers=ann.headers).json()

    own = [thread["thread_id"] for thread in ann.sdk.threads.search()]
    assert (made, own) == ((made, [made]) if is_guarded else (401, []))


@pytest.mark.thorough
def test_the_example_of_the_docs_works(serve, tmp_path):
    docs.write_files(tmp_path, "context.md", "langgraph-sdk.md")
    ann = User(serve(["greeter.py:greeter", "delegating=delegating.py:graph"]))

    result = ann.sdk.runs.wait(None, "delegating", input={"messages": "Hi"})

    assert [message["type"] for message in result["messages"]] == ["human", "ai"]
