"""A kill -9 in a run that goes on with an earlier one's turn: a retry, regeneration or resume."""

import pytest

from tests.faults import shop
from tests.faults.crash_points import FATAL_WORD, MOMENTS
from tests.faults.services import end_leases, query
from tests.support.checks import check_thread
from tests.support.events import marks, outcome, select, streamed_text, texts
from tests.support.script import call, pause, script
from tests.support.thorough import thorough
from tests.support.waiting import wait_until

REFUND = call("refund", name="a")
MIDWAY = pause(0.3)
"""A reply with no pause commits whole, with its step, so no worker could die in the middle."""
EDIT = [{"op": "add", "path": "/notes/-", "value": "kept"}]


def around(*points, quick):
    """Both moments of each point. Those that are not `quick` are left to `make test-all`."""
    cases = [(moment, point) for point in points for moment in MOMENTS]
    cases = [case if case in quick else thorough(*case) for case in cases]
    return pytest.mark.parametrize(("moment", "point"), cases)


def acts(chat):
    return [act["step"] for act in chat.probe.values("act")]


def statuses(chat):
    return [(run["kind"], run["status"]) for run in chat.runs() if run["kind"] != "edit"]


def audit(chat):
    records = sorted(chat.approvals("decided"), key=lambda record: record["createdAt"])
    return [(record["question"].get("price"), record["outcome"]) for record in records]


@pytest.fixture
def chat(chat_with):
    return chat_with("shop")


@pytest.fixture
def begin(start, chat):
    """Take a turn until it stands still, and leave the thread with no worker."""

    def begin(text, edit=None):
        worker = start()
        chat.submit(text)
        chat.settled()
        if edit:
            chat.apply("edit_state", patch=edit)
        view = chat.settled()
        worker.kill()
        return view

    return begin


@pytest.fixture
def outlive(start, chat):
    """Let one worker die at a commit of the run that waits, and another finish that run."""

    def outlive(moment, point):
        doomed = start(ready=False, crash=(moment, point))
        doomed.wait_killed()
        end_leases(doomed.database)
        start()
        return chat.settled()

    return outlive


@around(
    *("claim", "start", "step", "result", "checkpoint", "finish"),
    quick=[("after", "start"), ("after", "step"), ("before", "finish")],
)
def test_a_retry_outlives_its_worker_with_no_finished_call_repeated(
    chat, begin, outlive, moment, point
):
    begin(script(["On it.", REFUND, call("ship", name="a")], "Shipped."), EDIT)
    shop.mend(chat.probe, "a")
    retry = chat.offer("retry")

    view = outlive(moment, point)

    assert chat.socket.final(retry)["status"] == "applied"
    assert statuses(chat) == [("turn", "failed"), ("retry", "succeeded")]
    # `ship` is the step under way, so it is made again if its result died with the worker.
    assert acts(chat) in (["refund", "ship"], ["refund", "ship", "ship"])
    if (moment, point) in [("after", "result"), ("after", "checkpoint"), ("before", "finish")]:
        assert acts(chat) == ["refund", "ship"]
    refund, *_, ship = (act["receipt"] for act in chat.probe.values("act"))
    assert texts(view["messages"])[1:] == ["On it.", refund, ship, "Shipped."]
    assert [len(given) for given in chat.probe.inputs].count(1) == 1
    assert view["state"] == chat.probe.values("state")[-1] == {"notes": ["kept"]}
    check_thread(chat)


@around(
    *("claim", "start", "step", "event", "finish"),
    quick=[("before", "start"), ("after", "step"), ("after", "event")],
)
def test_a_regeneration_outlives_its_worker_with_no_tool_repeated(
    chat, begin, outlive, moment, point
):
    before = begin(script(["On it.", REFUND], [f"One {FATAL_WORD}", MIDWAY, " word."]), EDIT)
    chat.submit(before["messages"][0])

    view = outlive(moment, point)

    assert statuses(chat) == [("turn", "succeeded"), ("regenerate", "succeeded")]
    assert acts(chat) == ["refund"]
    assert view["messages"][:-1] == before["messages"][:-1]
    assert texts(view["messages"]) == texts(before["messages"])
    assert view["messages"][-1]["id"] != before["messages"][-1]["id"]
    assert view["state"] == chat.probe.values("state")[-1] == {"notes": ["kept"]}
    assert len(chat.get("/branches")["branches"]) == 2
    chat.submit(before["messages"][0])
    assert chat.settled()["messages"][:-1] == before["messages"][:-1]
    check_thread(chat)


def test_a_retry_withdraws_the_reply_that_its_dead_worker_began(chat, begin, outlive):
    reply = f"{shop.failing('a')}One {FATAL_WORD} word."
    begin(script([reply.removesuffix(" word."), MIDWAY, " word.", REFUND], "Done."))
    shop.mend(chat.probe, "a")
    chat.offer("retry")

    view = outlive("after", "event")

    [refund] = chat.probe.values("act")
    assert texts(view["messages"])[1:] == [reply, refund["receipt"], "Done."]
    assert streamed_text(frame.event for frame in chat.log()).count(FATAL_WORD) == 3
    check_thread(chat)


@around(
    *("claim", "start", "outcome", "finish"),
    quick=[("after", "outcome"), ("before", "finish")],
)
def test_a_changed_question_is_put_again_once_if_the_worker_dies(
    chat, begin, outlive, moment, point
):
    [old] = begin(script(["On it.", REFUND, call("buy", name="a")], "Bought."))["interrupts"]
    shop.set_price(chat.probe, "a", 990)
    chat.apply("approve", interruptId=old["id"])

    [new] = outlive(moment, point)["interrupts"]

    assert acts(chat) == ["refund"]
    assert marks(new)["previous"]["id"] == old["id"]
    assert [record["question"]["price"] for record in chat.approvals()] == [990]
    [withheld] = audit(chat)
    assert withheld in ((10, "question_changed"), (10, "unknown"))
    chat.apply("approve", interruptId=new["id"])
    chat.settled()
    assert [act.get("price") for act in chat.probe.values("act")] == [None, 990]
    assert audit(chat) == [withheld, (990, "delivered")]
    check_thread(chat)


@around("outcome", "result", quick=[("after", "outcome")])
def test_a_denied_call_is_not_made_if_the_worker_dies_skipping_it(
    chat, begin, outlive, moment, point
):
    [asked] = begin(script(["On it.", REFUND, call("wire", name="a")], "Done."))["interrupts"]
    chat.apply("deny", interruptId=asked["id"])

    view = outlive(moment, point)

    assert acts(chat) == ["refund"]
    assert audit(chat) == [(None, "call_skipped")]
    results = [marks(m)["status"] for m in view["messages"] if m["role"] == "tool"]
    assert sorted(results) == ["failed", "succeeded"]
    check_thread(chat)


@pytest.mark.parametrize("moment", MOMENTS)
def test_the_record_does_not_deny_what_a_dead_worker_did_before_a_stop(start, chat, begin, moment):
    [asked] = begin(script(["On it.", call("wire", name="a")], "Done."))["interrupts"]
    chat.apply("approve", interruptId=asked["id"])
    doomed = start(ready=False, crash=(moment, "outcome"))
    doomed.wait_killed()
    chat.offer("stop")
    end_leases(doomed.database)

    start()

    chat.settled()
    [record] = chat.approvals("decided")
    assert acts(chat) == [] or record["outcome"] in ("delivered", "unknown")
    check_thread(chat)


def test_the_record_does_not_deny_what_a_dead_worker_did_before_the_price_moved(start, chat, begin):
    [asked] = begin(script(["On it.", call("buy", name="a")], "Bought."))["interrupts"]
    chat.apply("approve", interruptId=asked["id"])
    doomed = start(ready=False, crash=("before", "outcome"))
    doomed.wait_killed()
    shop.set_price(chat.probe, "a", 990)
    end_leases(doomed.database)

    start()

    chat.settled()
    assert audit(chat) == [(10, "unknown")]


def test_an_approval_that_was_used_stays_on_record_if_the_price_then_moves(start, chat, begin):
    text = script(["On it.", call("buy", name="a", gate="paid")], "Bought.")
    [asked] = begin(text)["interrupts"]
    doomed = start()
    chat.apply("approve", interruptId=asked["id"])
    wait_until(lambda: audit(chat) == [(10, "delivered")], "the approval to be used")
    doomed.kill()
    shop.set_price(chat.probe, "a", 990)
    end_leases(doomed.database)

    start()

    assert len(chat.settled()["interrupts"]) == 1
    assert [act["price"] for act in chat.probe.values("act")] == [10]
    assert audit(chat) == [(10, "delivered")]
    check_thread(chat)


@pytest.mark.parametrize("agent", ["shop", thorough("shop_inside")])
def test_a_result_that_a_takeover_withdrew_is_shown_again_from_the_record(start, chat_with, agent):
    doomed, chat = start(crash=("after", "shown")), chat_with(agent)
    tab = chat.tab().start(script(["On it.", REFUND], "Done."))
    doomed.wait_killed()
    end_leases(doomed.database)

    start()

    tab.finish()
    [refund] = chat.probe.values("act")
    assert len(select(tab.events, "TOOL_CALL_RESULT")) == 2
    assert texts(tab.messages)[1:] == ["On it.", refund["receipt"], "Done."]
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["shop", "shop_inside"])
@pytest.mark.parametrize("slow", ["lookup", thorough("crunch")])
def test_a_finished_call_is_not_made_again_with_the_one_that_was_running(
    start, chat_with, agent, slow
):
    doomed, chat = start(), chat_with(agent)
    arguments = {"key": "b"} if slow == "lookup" else {}
    tab = chat.tab().start(script([REFUND, call(slow, gate="tool", **arguments)], "Done."))
    chat.probe.reached("tool")
    stored = "select 1 from runwire.writes where position('refund a under'::bytea in body) > 0"
    wait_until(lambda: query(doomed.database, stored), "the refund's result to be stored")

    doomed.kill()
    end_leases(doomed.database)
    start()

    chat.probe.reached("tool", times=2)
    chat.probe.open()
    assert outcome(tab.finish().events) == "success"
    [refund] = chat.probe.values("act")
    assert [name for name, _ in chat.probe.tools] == [slow, slow]
    assert refund["receipt"] in texts(chat.probe.inputs[-1], "tool")
    assert len(select(tab.events, "TOOL_CALL_RESULT", content=refund["receipt"])) == 1
    check_thread(chat, tab)
