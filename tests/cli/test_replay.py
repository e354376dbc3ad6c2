"""The paged log, `runwire export` and `runwire replay`."""

import json
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from runwire.cli.replay import BETWEEN_RUNS_SECONDS, Entry, Pace
from tests.support.chat import all_pages, pages
from tests.support.checks import check_problem
from tests.support.script import bulk, call, chunk, echo, gate, script
from tests.support.terminal import runwire

STARTED = {"type": "RUN_STARTED", "threadId": "t", "runId": "r"}
STEP = {"type": "STEP_STARTED", "stepName": "a"}


def line(event, seconds=0):
    at = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
    return json.dumps({"cursor": 1, "at": at.isoformat(), "event": event})


def whole_log(chat, **query):
    return all_pages(chat.server, f"{chat.path}/log", "log", **query)


@pytest.mark.parametrize("limit", [1, 3, 1000])
def test_the_pages_add_up_to_the_feed(chat, limit):
    chat.say(script(["Let me look.", call("lookup", key="a")]))
    chat.say("again")

    found = list(pages(chat.server, f"{chat.path}/log", "log", limit=limit))

    assert all(0 < len(page) <= limit for page in found)
    entries = [(entry["cursor"], entry["event"]) for page in found for entry in page]
    assert entries == [(frame.cursor, frame.event) for frame in chat.log()]


def test_each_event_has_the_time_of_its_commit(chat):
    tab = chat.tab().start(script(["Early", gate("mid"), " late."])).until_text("Early")
    opened = datetime.now(UTC)
    chat.probe.open()
    tab.finish()

    times = {str(e["event"].get("delta")): datetime.fromisoformat(e["at"]) for e in whole_log(chat)}

    assert times["Early"] < opened < times[" late."]


def test_large_events_make_short_pages(chat):
    for _ in range(2):
        chat.say(script(bulk(2**20)))

    first = chat.get("/log", limit=1000)

    assert len(first["log"]) == int(first["nextCursor"]) < chat.view()["cursor"]


def test_the_log_starts_at_what_is_kept_and_refuses_other_cursors(chat):
    kept = chat.say("one")[-1].cursor
    head = chat.say("two")[-1].cursor
    with psycopg.connect(chat.server.database) as db:
        db.execute("update runwire.threads set pruned_cursor = %s where id = %s", [kept, chat.id])

    assert whole_log(chat)[0]["cursor"] == kept + 1
    assert chat.get("/log", cursor=head) == {"log": [], "nextCursor": None}
    for cursor, status in [(0, 410), (head + 1, 400), ("x", 400), (-1, 400)]:
        check_problem(chat.server.http.get(f"{chat.path}/log", params={"cursor": cursor}), status)
    check_problem(chat.server.http.get("/threads/nobodys/log"), 404)


def test_an_export_replays_as_its_thread_does(chat, tmp_path):
    odd = "a\u2028b \x1b[2J"
    chat.say(script(["Let me look.", call("lookup", key="a")], "Found."))
    chat.say(odd)
    options = ["--url", chat.server.url]

    exported = runwire("export", chat.id, *options).stdout
    (file := tmp_path / "thread.jsonl").write_text(exported)
    shown = runwire("replay", str(file), "--speed", "inf").stdout

    assert [json.loads(each) for each in exported.splitlines()] == whole_log(chat)
    assert shown == runwire("replay", chat.id, "--speed", "50", *options).stdout
    assert "agent> Let me look.\n" in shown and "agent> Found.\n" in shown
    assert echo("a\u2028b \\x1b[2J") in shown


def test_a_replay_and_an_export_leave_out_what_a_guardrail_took_back(featuring):
    chat = featuring("guarded")
    chat.say(script(["The code is ", chunk("forbid"), chunk("den")]))
    options = [chat.id, "--url", chat.server.url]

    replayed = runwire("replay", *options, "--speed", "inf")

    assert (replayed.returncode, replayed.stderr) == (0, "")
    assert "agent> I cannot say that.\n" in replayed.stdout
    assert replayed.stdout.count("agent>") == 1
    assert '"delta":"forbid"' not in runwire("export", *options).stdout


def test_a_replay_keeps_each_runs_pace_and_skips_the_wait_between_runs():
    log = [line(STARTED), line(STEP, 3), line(STEP, 2), line(STARTED, 9000), line(STEP, 9060)]
    pace = Pace(speed=2)

    due = [pace.due(Entry.model_validate_json(each)) for each in log]

    resumed = 1.5 + BETWEEN_RUNS_SECONDS / 2
    assert due == [0, 1.5, 1.5, resumed, resumed + 30]


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (line(STEP)[:-9], "Line 2 is no exported event"),
        (line({"type": "TOOL_CALL_END", "toolCallId": "c"}), "Line 2 does not follow"),
        (None, "cannot be read: No such file"),
    ],
)
@pytest.mark.server
def test_a_bad_file_gets_one_line_that_says_where(tmp_path, second, words):
    file = tmp_path / "thread.jsonl"
    if second:
        file.write_text(f"{line(STARTED)}\n{second}\n")

    done = runwire("replay", str(file))

    assert done.returncode == 1
    assert words in done.stderr and done.stderr.count("\n") == 1
