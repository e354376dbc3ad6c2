"""Proof that the checker notices each way to break the rules of decisions, retries and state."""

import asyncio
import copy

import pytest

from runwire.client import Client
from tests.chaos.checker import check
from tests.chaos.evidence import gather
from tests.chaos.site import AGENT, TARGETS
from tests.chaos.users import Diary, Sent
from tests.faults import shop
from tests.support.chat import Chat
from tests.support.events import marks
from tests.support.postgres import create_database
from tests.support.script import call, script
from tests.support.server import Server

TURN = script(
    [call("refund", name="a"), call("wire", name="a")],
    [call("buy", name="b")],
    [call("refund", name="c"), call("ship", name="c")],
    ["Done."],
)


def decide(chat, diary, kind):
    [asked] = chat.settled()["interrupts"]
    ack = chat.apply(kind, interruptId=asked["id"])
    about = {"id": asked["id"], "question": asked["metadata"]["langgraph"]["raw"]}
    diary.commands.append(Sent(ack["id"], kind, "applied", about))


async def read_feed(chat):
    async with Client(chat.server.url) as client:
        return [frame async for frame in client.follow(chat.id, after=0, until_idle=True)]


@pytest.fixture(scope="module")
def sound(postgres, tmp_path_factory):
    """A denial, a changed price, a failure, its retry and a regeneration, with no fault."""
    folder = tmp_path_factory.mktemp("audit")
    with Server(TARGETS, create_database(postgres), folder) as server, Chat(server, AGENT) as chat:
        body = chat.body(TURN, state={"todos": [{"id": "milk", "left": True}]})
        diary = Diary(chat.id, posts={body["runId"]: [("milk", "id"), ("milk", "left")]})
        chat.post(body).finish()
        decide(chat, diary, "deny")
        chat.settled()
        shop.set_price(chat.probe, "b", 990)
        decide(chat, diary, "approve")
        decide(chat, diary, "approve")
        chat.settled()
        chat.apply("edit_state", patch=[{"op": "add", "path": "/plan", "value": "mend it"}])
        chat.settled()
        shop.mend(chat.probe, "c")
        for kind in "retry", "regenerate":
            diary.reposts[chat.submit(*body["messages"])["id"]] = kind
            chat.settled()
        diary.feed = asyncio.run(read_feed(chat))
        return gather(server, [diary])[0]


def act(evidence, step):
    return next(one for one in evidence.recorded("act") if one["step"] == step)


def run(evidence, **fields):
    return next(one for one in evidence.runs.values() if fields.items() <= one.items())


def record(evidence, outcome):
    return next(one for one in evidence.approvals if one["outcome"] == outcome)


def act_again(evidence, **changes):
    evidence.records.append({"kind": "act", "value": act(evidence, "refund") | changes})


def wire_anyway(evidence):
    act_again(evidence, step="wire")


def refund_in_the_retry(evidence):
    evidence.stored_writes = b""
    act_again(evidence, run=run(evidence, kind="retry")["id"], lease=99)


def refund_twice_in_one_attempt(evidence):
    evidence.stored_writes = b""
    act_again(evidence)


def refund_with_no_worker_lost(evidence):
    evidence.stored_writes = b""
    act_again(evidence, lease=99)


def refund_after_a_takeover(evidence):
    run(evidence, kind="turn")["attempts"] = 2
    act_again(evidence, lease=99, receipt="Another.")


def ask_no_more(evidence):
    del marks(record(evidence, "delivered")["interrupt"])["previous"]


def forget_the_purchase(evidence):
    bought = act(evidence, "buy")
    evidence.records = [one for one in evidence.records if one["value"] != bought]


def call_the_failure_a_success(evidence):
    failed = run(evidence, status="failed")
    event = evidence.events[failed["last_cursor"] - 1]
    event.update(type="RUN_FINISHED", runId=failed["id"], outcome={"type": "success"})


def change(outcome, /, **fields):
    return lambda evidence: record(evidence, outcome).update(fields)


def todos(evidence):
    return evidence.view["state"]["todos"]


DAMAGE = {
    "a denial never acts": [wire_anyway],
    "an approval holds for what was shown": [
        lambda e: act(e, "buy").update(price=5000),
        ask_no_more,
    ],
    "no finished call is made again": [
        refund_in_the_retry,
        refund_twice_in_one_attempt,
        refund_with_no_worker_lost,
        refund_after_a_takeover,
    ],
    "a result is the tool's own": [forget_the_purchase],
    "the audit record agrees with what ran": [
        lambda e: e.approvals.remove(record(e, "call_skipped")),
        change("call_skipped", outcome="delivered"),
        change("question_changed", outcome=None),
        change("call_skipped", verdict="approved"),
        change("delivered", delivered=False),
        change("delivered", question=shop.question("buy", "b", price=10)),
        change("question_changed", delivered=True),
    ],
    "a turn that is posted again goes on": [
        lambda e: run(e, kind="retry").update(kind="rewind"),
        lambda e: run(e, kind="regenerate").update(kind="rewind"),
    ],
    "no posted change is lost": [
        lambda e: todos(e).clear(),
        lambda e: todos(e)[0].pop("left"),
        lambda e: todos(e).append(todos(e)[0]),
    ],
    "no lost run": [
        call_the_failure_a_success,
        lambda e: run(e, status="failed").update(result=b'{"error":{"code":"node_missing"}}'),
    ],
}


def test_a_thread_that_keeps_the_rules_has_no_findings(sound, judge):
    assert check(sound, judge) == []


def test_a_call_may_repeat_if_its_result_died_with_its_worker(sound, judge):
    evidence = copy.deepcopy(sound)
    refund_after_a_takeover(evidence)
    evidence.stored_writes = b""
    assert check(evidence, judge) == []


@pytest.mark.parametrize(
    ("promise", "damage"), [(promise, one) for promise in DAMAGE for one in DAMAGE[promise]]
)
def test_the_checker_notices_damage(sound, judge, promise, damage):
    evidence = copy.deepcopy(sound)
    damage(evidence)
    found = [finding.detail for finding in check(evidence, judge) if finding.promise == promise]
    assert found
    assert not any("makes no sense" in detail for detail in found)
