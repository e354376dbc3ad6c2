"""The server's fold and the TypeScript client's give the same view, and so does the stock client.

Each case in `view_cases.json` has `events`, and the `view` that they add up to, less the fields
that are as in `EMPTY`. Where a client differs on purpose, `client` or `stock` has its own value.
"""

import json
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given

from runwire_protocol import view as server_fold
from runwire_protocol.restate import restate
from tests.protocol.strategies import THREAD, exactly, logs, over_the_wire, seeded
from tests.support.server import ROOT

CASES = json.loads(Path(__file__).with_name("view_cases.json").read_text())
EMPTY = {
    "messages": [],
    "state": {},
    "interrupts": [],
    "waiting": [],
    "running": False,
    "error": None,
    "progress": {},
    "streaming": [],
    "steps": [],
    "lanes": [],
}
ANSWER_EACH_LINE = """
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  console.log(JSON.stringify(client.summaries(JSON.parse(line))));
});
"""

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def server_summaries(events):
    """Give a summary of the view after each of the events."""
    view, summaries = server_fold.View(), []
    for event in events:
        view.apply(event)
        summaries.append(json.loads(json.dumps(summary(view))))
    return summaries


def summary(view):
    return {
        "messages": view.messages,
        "state": view.state,
        "interrupts": view.interrupts,
        "waiting": view.waiting,
        "running": view.running,
        "error": view.error,
        "progress": {
            call_id: {key: value for key, value in event["value"].items() if key != "toolCallId"}
            for call_id, event in view.call_progress.items()
        },
        "streaming": sorted([*view.open_texts, *view.open_calls]),
        "steps": list(view.open_steps),
        "lanes": list(view.open_lanes),
    }


@pytest.fixture(scope="module")
def client_summaries(tmp_path_factory):
    """Like `server_summaries`, from the fold in `web/client`."""
    program = tmp_path_factory.mktemp("fold") / "fold.cjs"
    bundle = ["node_modules/.bin/esbuild", "test/fold.ts", "--bundle", "--global-name=client"]
    options = [f"--footer:js={ANSWER_EACH_LINE}", f"--outfile={program}", "--log-level=warning"]
    subprocess.run([*bundle, *options], cwd=ROOT / "web/client", check=True)
    with subprocess.Popen(["node", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as node:

        def summaries(events):
            node.stdin.write(f"{json.dumps(events)}\n".encode())
            node.stdin.flush()
            return json.loads(node.stdout.readline())

        yield summaries


def check_same(found, expected):
    assert found == expected
    assert exactly(found) == exactly(expected)


def test_the_cases_have_every_kind_of_event_that_the_fold_knows():
    kinds = {event["type"] for case in CASES.values() for event in case["events"]}

    assert kinds >= server_fold.FOLDED_TYPES


@each_case
def test_the_servers_fold_gives_the_view(case):
    check_same(server_summaries(case["events"])[-1], EMPTY | case["view"])


@pytest.mark.server
@each_case
def test_the_clients_fold_gives_the_view(client_summaries, case):
    expected = EMPTY | case["view"] | case.get("client", {})

    check_same(client_summaries(case["events"])[-1], expected)


@each_case
def test_the_stock_client_holds_the_messages_state_and_interrupts_of_the_view(judge, case):
    expected = EMPTY | case["view"] | case.get("stock", {})

    with closing(judge.tab("", "agent", THREAD)) as tab:
        report = tab.replay(over_the_wire(case["events"])).report()

    for field in ("messages", "state", "interrupts"):
        check_same(report[field], expected[field])


def comparable(summary):
    """While a run is active, only the server still has what the run before it ended with."""
    return summary | {"interrupts": None, "error": None} if summary["running"] else summary


@pytest.mark.server
@seeded(60)
@given(log=logs())
def test_both_folds_agree_after_every_event_of_a_log_and_of_its_restatement(client_summaries, log):
    half = len(log) // 2
    restated = [*restate(server_fold.fold(log[:half]), THREAD), *log[half:]]

    for events in (log, restated):
        for ours, theirs in zip(server_summaries(events), client_summaries(events), strict=True):
            check_same(comparable(theirs), comparable(ours))
