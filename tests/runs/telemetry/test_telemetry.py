"""Metrics, logs and spans of a deployment whose API node and worker are separate processes."""

import json
import time
import uuid

import psycopg
import pytest

from runwire.runs.telemetry.stats import quantile
from runwire.store import metrics
from runwire.store.database import Database
from tests.runs.telemetry.figures import Growth
from tests.support.chat import get_json, open_stream
from tests.support.cluster import Cluster
from tests.support.graphs import targets
from tests.support.postgres import create_database
from tests.support.script import SECRET, call, fail, gate, script
from tests.support.waiting import wait_until

TARGETS = [*targets("chat"), "observed=tests.runs.telemetry.graphs:observed"]
HELD_SECONDS = 0.3


@pytest.fixture(scope="module")
def cluster(postgres, tmp_path_factory):
    """Not the session's, whose figures other modules would move."""
    folder, database = tmp_path_factory.mktemp("measured"), create_database(postgres)
    with Cluster(database, folder, TARGETS, log_format="json", heartbeat_seconds=0.1) as cluster:
        yield cluster


@pytest.fixture
def grown(cluster):
    """A scrape makes a node store its own figures, so none of an earlier test's come late."""
    cluster.worker.http.get("/metrics")
    return Growth(cluster.api)


def hold(chat, name):
    chat.probe.reached(name)
    time.sleep(HELD_SECONDS)  # The time that is to be measured.
    chat.probe.open(name)


def test_a_slow_start_and_a_stall_show_in_their_own_numbers(grown, chat):
    stream = chat.post(chat.body(script([gate("start"), "One", gate("stall"), " two"])))
    hold(chat, "start")
    stream.until("TEXT_MESSAGE_CONTENT")
    hold(chat, "stall")
    stream.finish()

    grown.reaches(1, "first_byte_seconds_count")
    grown.reaches(1, "first_meaningful_event_seconds_count")
    assert grown.of("first_meaningful_event_seconds_sum") >= HELD_SECONDS
    # Heartbeats came during the stall, and did not cut it into shorter gaps.
    short = grown.of("event_gap_seconds_bucket", le="0.25")
    assert grown.of("event_gap_seconds_count") > short


def subscribe(chat, transport, after):
    """Give a function that reads on to the next event of a type."""
    if transport == "feed":
        return chat.feed(after=after).until
    if transport == "socket":
        chat.apply("subscribe", after=after)
        return lambda kind: chat.socket.until(
            lambda envelope: envelope.get("event", {}).get("type") == kind,
            kind,
            len(chat.socket.received),
        )
    shared = open_stream(chat.server, "POST", "/events", json={"threads": {chat.id: after}})
    return lambda kind: shared.until(where=lambda envelope: envelope["event"]["type"] == kind)


@pytest.mark.parametrize("transport", ["feed", "socket", "shared"])
def test_feeds_are_measured_but_the_wait_for_a_turn_is_no_gap(grown, chat, transport):
    chat.submit("Hello")
    until = subscribe(chat, transport, chat.settled()["cursor"])

    chat.submit(script(["One", gate("stall"), " two"]))
    until("TEXT_MESSAGE_CONTENT")
    chat.probe.open("stall")
    until("RUN_FINISHED")
    gaps = grown.of("event_gap_seconds_count")
    chat.submit(script(["Late", gate("end")]))
    until("TEXT_MESSAGE_CONTENT")

    assert grown.of("event_gap_seconds_count") == gaps > 0
    assert grown.of("resumes_total", outcome="resumed") == 1
    assert grown.of("first_byte_seconds_count") == 1
    chat.probe.open()
    until("RUN_FINISHED")


def test_resumes_are_counted_by_outcome(grown, chat, cluster):
    last = chat.say("Hello")[-1]
    events = f"{chat.path}/runs/{last.event['runId']}/events"

    for cursor, status in [(2, 200), (last.cursor, 204), (last.cursor + 9, 400), (0, 200)]:
        response = chat.server.http.get(events, headers={"Last-Event-ID": str(cursor)})
        assert response.status_code == status
    chat.server.http.get("/threads/nobodys/events?after=3")
    chat.server.http.get("/probe?after=1&ticks=2")
    with psycopg.connect(cluster.database) as connection:
        connection.execute("update runwire.threads set pruned_cursor = 3 where id = %s", [chat.id])
    chat.server.http.get(events, params={"after": 1})
    chat.refuse("subscribe", after=1)

    outcomes = ("resumed", "invalid", "pruned", "failed")
    assert [grown.of("resumes_total", outcome=outcome) for outcome in outcomes] == [2, 1, 2, 0]


def test_every_node_gives_the_sum_of_all(grown, cluster, new_chat):
    from_the_other = Growth(cluster.worker)
    for node in (*cluster.nodes, cluster.api):
        new_chat("observed", node).say("Hello")

    for view in (grown, from_the_other):
        view.reaches(3, "first_byte_seconds_count")
        view.reaches(3, "runs_total", agent="observed", kind="turn", status="succeeded")
        view.reaches(90, "tokens_total", agent="observed", type="input")
        view.reaches(21, "tokens_total", agent="observed", type="output")


def test_the_queue_and_the_wait_for_an_approval(grown, chat):
    chat.say(script(call("pay", to="Bo", amount=5)))
    chat.submit("And then")
    assert (grown.of("open_approvals"), grown.of("queued_runs")) == (1, 1)

    (interrupt,) = chat.view()["interrupts"]
    time.sleep(HELD_SECONDS)
    chat.apply("approve", interruptId=interrupt["id"])
    chat.refuse("deny", interruptId=interrupt["id"])
    chat.settled()

    assert [grown.of(name) for name in ("open_approvals", "queued_runs")] == [0, 0]
    grown.reaches(1, "runs_total", status="interrupted")
    grown.reaches(1, "approval_wait_seconds_count")
    assert grown.of("approval_wait_seconds_sum") >= HELD_SECONDS


def test_stats_has_each_minute_and_their_total(grown, chat):
    chat.say(script(["Partly", fail()]))
    grown.reaches(1, "runs_total", status="failed")

    stats = get_json(chat.server, "/stats", minutes=30)

    minutes, total = stats["minutes"], stats["total"]
    assert len({m["start"] for m in minutes}) == 30 and minutes[0]["start"] < minutes[1]["start"]
    assert minutes[0]["firstByte"] == {"count": 0, "p50": None, "p95": None}
    assert total["runs"] == sum(minute["runs"] for minute in minutes) >= total["failedRuns"] >= 1
    assert 0 < total["firstEvent"]["p50"] <= total["firstEvent"]["p95"]


@pytest.mark.parametrize(
    ("share", "cumulative", "seconds"),
    [(0.5, [0, 4, 4], 2), (0.25, [2, 4, 4], 0.5), (0.95, [1, 1, 9], 3), (0.5, [0, 0, 0], None)],
)
def test_quantiles_are_interpolated_within_a_bucket(share, cumulative, seconds):
    assert quantile(share, (1, 3), cumulative) == seconds


async def test_a_batch_counts_once_and_totals_outlive_history(cluster):
    db, writer, series = Database(cluster.database, 2, 10), uuid.uuid4(), ("test", ('a"\\,{',))
    async with db.pool:
        for batch in (1, 1, 2, 1):
            await metrics.add(db, writer, batch, {series: 5})
        await db.fetch(
            "update runwire.metrics set minute = minute - interval '9 h' where name = 'test'", {}
        )
        await metrics.forget(db, 180)

        assert (await metrics.totals(db))[series] == 10
        assert len(await db.fetch("select from runwire.metrics where name = 'test'", {})) == 1


def lines_about(chat, path):
    whole = path.read_text().split("\n")[:-1]
    return [json.loads(line) for line in whole if chat.id in line]


def span_of_run(chat):
    def find():
        spans = lines_about(chat, chat.server.folder / "spans.jsonl")
        return next((span for span in spans if span["name"].startswith("invoke_agent")), None)

    return wait_until(find, "the run's span")


def test_a_graphs_own_logs_and_spans_belong_to_the_run(cluster, new_chat):
    chat, text = new_chat("observed"), 'Hi"}\n{"level": "forged'
    run_id = chat.say(text)[0].event["runId"]

    span = span_of_run(chat)
    theirs, ours = lines_about(chat, cluster.worker.log_path)

    assert (theirs["message"], ours["status"]) == (f"Asked: {text}", "succeeded")
    for line in (theirs, ours):
        assert (line["thread_id"], line["run_id"]) == (chat.id, run_id)
        assert f"0x{line['trace_id']}" == span["context"]["trace_id"]
    assert theirs["span_id"] != ours["span_id"]
    assert span["attributes"]["runwire.run_id"] == run_id
    assert span["attributes"]["gen_ai.usage.input_tokens"] == 30


def test_a_failure_marks_its_span_and_keeps_its_text_for_the_log(cluster, chat):
    chat.say(script(fail()))

    span = span_of_run(chat)

    assert span["status"]["status_code"] == "ERROR"
    assert SECRET not in json.dumps(span)
    assert "RuntimeError" in lines_about(chat, cluster.worker.log_path)[0]["exception"]


def test_a_requests_span_names_its_thread(chat):
    chat.say("Hello")
    chat.view()

    def labelled():
        spans = lines_about(chat, chat.server.folder / "spans.jsonl")
        return [s["name"] for s in spans if s["attributes"].get("runwire.thread_id") == chat.id]

    wait_until(lambda: "GET /threads/{thread_id}" in labelled(), "the request's span")


def test_takeovers_are_counted_and_totals_survive_the_nodes(serve, new_chat):
    start = {"targets": targets("chat"), "lease_seconds": 1, "poll_seconds": 0.1}
    api, first = serve(role="api", **start), serve(role="worker", **start)
    grown, chat = Growth(api), new_chat(server=api)
    chat.submit(script(["One", gate("held")]))
    chat.probe.reached("held")
    first.kill()
    second = serve(role="worker", **start)
    chat.probe.reached("held", times=2)
    second.stop()
    chat.probe.open()
    third = serve(role="worker", **start)
    chat.settled()
    third.stop()

    assert [grown.of("takeovers_total", reason=why) for why in ("lost", "handed_over")] == [1, 1]
    assert grown.of("runs_total") == 1
    assert f"thread_id={chat.id!r}" in second.log_path.read_text()
