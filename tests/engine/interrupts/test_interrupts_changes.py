"""An approval is for the question that was shown, and the record has what was asked."""

import pytest

from tests.engine.interrupts.parts import request
from tests.engine.interrupts.steps import (
    ASKED,
    EDITED,
    GO,
    WIRE,
    answers,
    decide,
    paid,
    part,
    pause,
    question_in,
    record_of,
    resolve,
    statuses,
)
from tests.engine.interrupts.ways import APPROVED
from tests.support.checks import check_thread
from tests.support.events import marks

CHEAP, DEAR = "Charge $10?", "Charge $990?"
ASKERS = [("any_node", GO), ("any_tool", WIRE), ("any_subgraph", GO), ("any_task", GO)]


def changing(chat, shown, later, message=GO):
    """Pause at one question, and have the graph ask another when it runs again."""
    chat.probe.record("questions", [shown])
    (asked,) = pause(chat, message)
    chat.probe.record("questions", [later])
    return asked


@pytest.mark.parametrize(("agent", "message"), [*ASKERS, ("any_declared", GO)])
def test_a_changed_price_is_not_charged_but_asked_again(thread, agent, message):
    chat = thread(agent)
    old = changing(chat, CHEAP, DEAR, message)

    (new,) = decide(chat, "approve", old)

    assert (paid(chat), answers(chat), new["message"]) == ([], [], DEAR)
    assert part(marks(new)["previous"], "id", "message") == (old["id"], CHEAP)
    void = record_of(chat, old)
    assert part(void, "status", "outcome") == ("withdrawn", "question_changed")
    assert part(void, "question", "laterQuestion") == (CHEAP, DEAR)
    assert part(void, "delivered", "usedArgs") == (False, None)

    assert decide(chat, "approve", new) == []
    assert (paid(chat), len(answers(chat))) == ([ASKED], 1)
    assert part(record_of(chat, new), "question", "delivered") == (DEAR, True)
    if agent == "any_tool":
        check_thread(chat)


@pytest.mark.parametrize(
    ("shown", "later", "path"),
    [
        ({"message": "Charge?", "price": 10}, {"message": "Charge?", "price": 990}, "/price"),
        ({"to": ["ann"]}, {"to": ["ann", "all"]}, "/to/1"),
        ({"order": {"id": 1}}, {"order": {"id": 1, "rush": True}}, "/order/rush"),
        ({"copies": 1}, {"copies": True}, "/copies"),
        ({"reason": "A refund"}, {"reason": "A gift"}, "/reason"),
    ],
)
def test_the_new_question_says_what_changed(thread, shown, later, path):
    chat = thread("any_node")

    (new,) = decide(chat, "approve", changing(chat, shown, later))

    assert (paid(chat), question_in(new)) == ([], later)
    assert [change["path"] for change in marks(new)["previous"]["changes"]] == [path]


@pytest.mark.parametrize(
    ("agent", "yes"),
    [("any_node", True), ("any_node", {"approved": True}), ("any_declared", "yes")],
)
def test_a_stock_clients_yes_holds_only_for_the_question_shown(thread, agent, yes):
    chat = thread(agent)
    changing(chat, CHEAP, DEAR)
    tab = chat.tab().load()

    assert [one["message"] for one in tab.resume(yes).interrupts] == [DEAR]

    assert paid(chat) == []
    assert (tab.resume(yes).interrupts, answers(chat)) == ([], [yes])


def test_a_void_approval_does_not_come_back_with_its_price(thread):
    chat = thread("any_node")
    (dear,) = decide(chat, "approve", changing(chat, CHEAP, DEAR))
    chat.probe.record("questions", [CHEAP])

    (cheap,) = decide(chat, "approve", dear)

    assert (cheap["message"], paid(chat)) == (CHEAP, [])


@pytest.mark.parametrize(("agent", "message"), ASKERS[:2])
def test_an_earlier_approval_is_checked_again_at_each_resume(thread, agent, message):
    chat = thread(agent)
    chat.probe.record("questions", [CHEAP, "Send a receipt?"])
    (price,) = pause(chat, message)
    (receipt,) = decide(chat, "approve", price)
    chat.probe.record("questions", [DEAR, "Send a receipt?"])

    (again,) = resolve(chat, receipt, "by post")

    assert (again["message"], paid(chat)) == (DEAR, [])
    assert marks(again)["previous"]["id"] == price["id"]
    assert decide(chat, "approve", again) == []
    assert (paid(chat), answers(chat)[-1]) == ([ASKED], "by post")
    assert part(record_of(chat, receipt), "answer", "outcome") == ("by post", "delivered")


def test_an_edit_covers_only_what_was_edited(thread):
    chat = thread("charging")
    chat.probe.record("fee", 20)
    (old,) = pause(chat, WIRE)
    chat.probe.record("fee", 89)

    (new,) = decide(chat, "approve", old, editedArgs=EDITED)

    assert (paid(chat), question_in(new)) == ([], {"question": "Wire $20 to ann?", "fee": 89})
    assert decide(chat, "approve", new) == []
    assert (paid(chat), statuses(chat)) == ([{"to": "ann", "amount": 109}], ["succeeded"])


@pytest.mark.parametrize(
    ("agent", "total", "holds"),
    [("shopping", 10, True), ("shopping", 990, False), ("shopping_freely", 990, True)],
)
def test_an_approval_is_for_the_fields_of_an_object_that_shows_as_its_class(
    thread, agent, total, holds
):
    chat = thread(agent)
    chat.probe.record("total", 10)
    (asked,) = pause(chat, GO)
    chat.probe.record("total", total)

    waiting = decide(chat, "approve", asked)

    assert question_in(asked)["cart"] == "<Cart>"
    assert (len(paid(chat)), len(waiting)) == (holds, not holds)
    for again in waiting:
        assert record_of(chat, asked)["outcome"] == "question_changed"
        assert decide(chat, "approve", again) == []
    assert paid(chat) == [{"to": "ann", "amount": total}]


def test_an_approval_of_an_object_holds_in_another_process(serve, new_chat):
    server = serve(["tests.engine.interrupts.situations:shopping"])
    chat = new_chat("shopping", server)
    chat.probe.record("total", 10)
    (asked,) = pause(chat, GO)

    server.forked = False  # A fork would order sets as the first process did.
    server.restart()

    assert (decide(chat, "approve", asked), len(paid(chat))) == ([], 1)


def test_a_denial_needs_no_second_asking(thread):
    chat = thread("any_declared")
    asked = changing(chat, CHEAP, DEAR)

    assert (decide(chat, "deny", asked), answers(chat)) == ([], ["no"])


@pytest.mark.parametrize(
    ("shown", "schema", "later"),
    [(CHEAP, APPROVED, DEAR), (CHEAP, APPROVED, CHEAP), (request(), None, DEAR)],
    ids=["another question", "the same question", "no longer the inbox"],
)
def test_a_denial_is_not_given_to_code_that_no_longer_declares_it(thread, shown, schema, later):
    chat = thread("any_schema")
    chat.probe.record("schema", schema)
    asked = changing(chat, shown, later)
    chat.probe.record("schema", None)

    (new,) = decide(chat, "deny", asked)

    assert record_of(chat, asked)["outcome"] == "question_changed"
    assert (decide(chat, "deny", new), paid(chat), answers(chat)) == ([], [], [])


@pytest.mark.parametrize(("agent", "message"), ASKERS[:2])
@pytest.mark.parametrize("answer", ["blue", 3, {"colour": "blue"}])
def test_a_free_answer_passes_and_the_record_has_both_questions(thread, agent, message, answer):
    chat = thread(agent)
    asked = changing(chat, "Which of 3 colours?", "Which of 4 colours?", message)

    assert (resolve(chat, asked, answer), answers(chat)) == ([], [answer])

    record = record_of(chat, asked)
    assert part(record, "verdict", "answer", "delivered") == (None, answer, True)
    both = part(record, "question", "laterQuestion")
    assert both == ("Which of 3 colours?", "Which of 4 colours?")


def by_approve(chat, asked):
    decide(chat, "approve", asked, evenIfChanged=True)


def by_resolve(chat, asked):
    resolve(chat, asked, True, evenIfChanged=True)


def by_resume(chat, asked):
    entry = {"interruptId": asked["id"], "status": "resolved", "payload": True}
    chat.tab().load().send(resume=[entry | {"metadata": {"evenIfChanged": True}}])


@pytest.mark.parametrize("waive", [by_approve, by_resolve, by_resume])
def test_a_reviewer_can_waive_the_check(thread, waive):
    chat = thread("any_node")
    asked = changing(chat, "Send at 9:00?", "Send at 9:01?")

    waive(chat, asked)

    record = record_of(chat, asked)
    assert (paid(chat), record["decisions"][0]["evenIfChanged"]) == ([ASKED], True)
    assert part(record, "delivered", "laterQuestion") == (True, "Send at 9:01?")


@pytest.mark.parametrize(
    ("agent", "change", "passes"),
    [
        ("stamped", {"at": "9:01"}, True),
        ("stamped", {"at": "9:01", "price": 990}, False),
        ("ever_changing", {"at": "9:01", "price": 990}, True),
        ("any_node", {"expiresInSeconds": 3599}, True),
    ],
)
def test_an_agent_says_what_may_change(thread, agent, change, passes):
    chat, shown = thread(agent), {"price": 10, "at": "9:00", "expiresInSeconds": 3600}
    asked = changing(chat, shown, shown | change)

    waiting = decide(chat, "approve", asked)

    assert (len(paid(chat)), len(waiting)) == (passes, not passes)
    assert record_of(chat, asked)["laterQuestion"] == shown | change


@pytest.mark.parametrize(("agent", "waives"), [("any_node", True), ("ever_changing", False)])
def test_no_waiver_lets_one_person_answer_a_question_that_now_takes_two(thread, agent, waives):
    chat = thread(agent)
    asked = changing(chat, {"message": CHEAP}, {"message": DEAR, "approvers": 2})

    (new,) = decide(chat, "approve", asked, evenIfChanged=waives)

    assert (paid(chat), marks(new)["approvers"]) == ([], 2)


@pytest.mark.parametrize(("waivers", "payments"), [(("cy",), 0), (("di",), 0), (("cy", "di"), 1)])
def test_a_waiver_takes_all_the_approvers(thread, waivers, payments):
    chat = thread("two_any")
    asked = changing(chat, CHEAP, DEAR)

    for actor in ("cy", "di"):
        decide(chat, "approve", asked, actor=actor, evenIfChanged=actor in waivers)

    assert len(paid(chat)) == payments


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"details": "$5,000 to Ann", "question": "Wire?"}, "Wire?\ndetails: $5,000 to Ann"),
        ({"question": "Wire?", "details": {"amount": 5000}}, 'Wire?\ndetails: {"amount":5000}'),
        ({"task": "Review", "draft": "Dear Ann"}, "task: Review\ndraft: Dear Ann"),
        ({"question": "Wire?", "approvers": 1, "fee": 0.1}, "Wire?\nfee: 0.1"),
        (["Wire?", 5000], '["Wire?",5000]'),
        ("Wire \0 to \ud83d?", "Wire \0 to \ufffd?"),
    ],
    ids=["details", "nested", "no question", "a setting", "a list", "odd text"],
)
def test_any_question_is_shown_and_is_on_record_with_the_literal_answer(thread, question, message):
    chat = thread("any_node")
    asked = changing(chat, question, question)
    answer = {"approved": True, "note": ["Fine.", None]}

    assert resolve(chat, asked, answer, actor="cy") == []

    record = record_of(chat, asked)
    assert asked["message"] == message
    assert part(record, "interrupt", "question") == (asked, question_in(asked))
    assert part(record, "answer", "delivered", "laterQuestion") == (answer, True, None)
    assert part(record["decisions"][0], "actor", "payload") == ("cy", answer)
