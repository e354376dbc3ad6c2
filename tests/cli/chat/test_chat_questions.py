"""`runwire chat` at each kind of question, after a failure, and on a thread that others change."""

import pytest

from tests.support.script import call, gate, script
from tests.support.terminal import GRAPHS, MAIL, acts, asks, piped
from tests.support.waiting import PATIENCE_SECONDS

WIRE = asks("Wire $5,000?")
ALL_FOUR = ("allow_accept", "allow_edit", "allow_respond", "allow_ignore")


@pytest.fixture
def asking(talk_to):
    return talk_to("asking")


def inbox(*allowed):
    request = {
        "action_request": {"action": "refund", "args": {"amount": 89}},
        "config": {flag: flag in allowed for flag in ALL_FOUR},
        "description": "The customer asks for it.\nIt is her third.",
    }
    return asks([request])


@pytest.mark.parametrize(("typed", "reason"), [("no", None), ("N.", None), ("No, dear", "dear")])
def test_a_no_does_not_resume_code_that_takes_any_answer_for_a_yes(asking, typed, reason):
    shown = piped(asking, WIRE, typed)

    (record,) = asking.approvals("decided")
    assert "`no` ends the turn" in shown
    assert asking.probe.values("answer") == acts(asking) == []
    assert (record["verdict"], record["decisions"][0]["reason"]) == ("denied", reason)


def test_a_line_that_may_or_may_not_be_a_verdict_is_not_sent(asking):
    unsure = ["nope", "no thanks", "Don't!", "please do not", "yes, but only $5", "False", "n o"]

    shown = piped(asking, WIRE, *unsure, 'edit {"amount": 5}', "yes")

    assert shown.count("that was not sent") == len(unsure)
    assert asking.probe.values("answer") == [{"approved": True}]
    assert acts(asking) == ["pay"]


def test_a_no_skips_a_tool_that_asks_for_itself(chat):
    shown = piped(chat, script(call("ask", questions=["Wire $5,000?"])), "no too dear")

    assert "`no` skips the call" in shown and "Their reason: too dear" in shown
    assert chat.probe.tools == []


def test_a_free_answer_arrives_as_it_was_typed(asking):
    answers = {
        "Noah  de la Cruz": "Noah  de la Cruz",
        "/answer no onions": "no onions",
        "/answer 1.10": "1.10",
        "/answer /tmp/[a]": "/tmp/[a]",
        '"no"': "no",
        '{"size": 2}': {"size": 2},
    }

    piped(asking, *(line for typed in answers for line in (asks("Your wish?"), typed)))

    assert asking.probe.values("answer") == list(answers.values())


@pytest.mark.parametrize(
    ("agent", "schema", "turns", "expected"),
    [
        ("asking", {"schema": "boolean"}, [["maybe", "yes"], ["no way"]], [True, False]),
        ("asking", {"schema": "text"}, [["no"], ["12"], ['"a"']], ["no", "12", "a"]),
        ("asking", {"schema": "words"}, [["nope", "no"]], ["no"]),
        (
            "asking",
            {"schema": "limited"},
            [["yes", '{"approved": true, "limit": 5}'], ["no"]],
            [{"approved": True, "limit": 5}],
        ),
        ("declared", {}, [["yes"], ["no"], ["Ann"]], ["go", "", "Ann"]),
    ],
    ids=["boolean", "text", "words", "limited", "declared"],
)
def test_an_answer_takes_the_declared_form(talk_to, agent, schema, turns, expected):
    chat = talk_to(agent)

    piped(chat, *(line for typed in turns for line in (asks("Well?", **schema), *typed)))

    assert chat.probe.values("answer") == expected
    assert chat.view()["status"] == "idle"


def test_a_question_shows_all_its_details_and_none_can_pass_for_a_prompt(asking):
    long = "x" * 5000
    details = "To Acme\x1b[2J\u202e\ntotal: 5\nyou> [red]"
    question = {"question": "Wire this?\nLook twice.", "details": details, "total": 9, "memo": long}

    shown = piped(asking, asks(question))

    assert (
        "The agent asks: Wire this?\n    Look twice.\n"
        "    details: To Acme\\x1b[2J\\u202e\n      total: 5\n      you> [red]\n"
        f"    total: 9\n    memo: {long}\n"
    ) in shown


@pytest.mark.parametrize("reason", ["runwire:budget", "runwire:breakpoint"])
def test_a_questions_own_reason_hides_none_of_it(asking, reason):
    shown = piped(asking, asks({"message": "Go on?", "reason": reason, "toolCalls": [3]}))

    assert f"The agent asks: Go on?\n    reason: {reason}\n    toolCalls: [3]\n" in shown


def test_a_breakpoint_shows_each_call_that_would_follow(new_chat):
    chat = new_chat("before")

    shown = piped(chat, script([call("lookup", key=key) for key in "ab"]), "no")

    assert 'Go on to tools?\n    lookup {"key": "a"}\n    lookup {"key": "b"}\n' in shown
    assert chat.probe.tools == []


@pytest.mark.parametrize(
    ("typed", "answer"),
    [
        ("yes", {"type": "accept"}),
        ("no", {"type": "ignore"}),
        ("/answer Ask her why", {"type": "response", "args": "Ask her why"}),
        (
            'edit {"amount": 20}',
            {"type": "edit", "args": {"action": "refund", "args": {"amount": 20}}},
        ),
    ],
)
def test_the_agent_inbox_form_takes_its_four_answers(asking, typed, answer):
    shown = piped(asking, inbox(*ALL_FOUR), typed)

    assert (
        'Approval needed: refund {"amount": 89}\n'
        "    The customer asks for it.\n    It is her third.\n"
        "yes, no [reason], edit {JSON} or /answer TEXT>"
    ) in shown
    assert asking.probe.values("answer") == [[answer]]


def test_the_prompt_offers_only_what_is_allowed(asking):
    shown = piped(asking, inbox("allow_ignore"), "yes", 'edit {"amount": 1}', "/answer a")

    assert shown.count("\nno [reason]>") == 4
    assert asking.probe.values("answer") == []


def test_a_changed_question_is_put_again_with_what_changed(talk_to):
    chat = talk_to("pricing")
    chat.probe.record("price", 10)
    chat.say("buy")
    chat.probe.record("price", 990)

    shown = piped(chat, "yes")

    assert "changed since it was last asked:\n      price: was 10, now 990\n" in shown
    assert acts(chat) == []
    piped(chat, "yes")
    assert acts(chat) == [("charge", 990)]


def test_a_question_that_always_differs_can_be_waived(talk_to):
    chat = talk_to("restless")

    shown = piped(chat, "pay", "yes", "yes even if changed")

    assert shown.count("The agent asks: Pay?") == 2
    assert shown.count("`yes even if changed` approves") == 1
    assert acts(chat) == ["pay"]


def test_a_yes_typed_twice_does_not_answer_a_question_yet_to_be_shown(talk_to, terminal):
    chat = talk_to("pricing")
    chat.probe.record("price", 10)
    screen = terminal(chat).expect("you>").type("buy").expect("price: 10", "JSON>")
    chat.probe.record("price", 990)

    screen.type("yes\nyes").expect("[not sent", "now 990", "JSON>").type("/quit").check_exit()

    assert acts(chat) == []
    assert chat.view()["status"] == "interrupted"


def test_a_second_approver_is_shown_the_edit_of_the_first(new_chat):
    chat = new_chat("two_approvers")
    chat.say(MAIL)
    chat.apply(
        "approve",
        interruptId=chat.approvals()[0]["id"],
        editedArgs={"to": "b", "body": "hi"},
        actor="someone else",
    )

    shown = piped(chat, "yes")

    assert 'Approval needed: send_mail {"to": "b"' in shown and 'to: was "a", now "b"' in shown
    assert chat.probe.tools == [("send_mail", {"to": "b", "body": "hi"})]


def test_the_first_of_two_approvers_is_told_that_the_thread_waits(new_chat):
    chat = new_chat("two_approvers")

    assert "waits for other decisions" in piped(chat, MAIL, "yes")
    assert chat.probe.tools == []


def test_the_budget_question_goes_on_or_ends_the_turn(talk_to):
    chat = talk_to("looping")
    chat.say("go")
    before = len(acts(chat))

    shown = piped(chat, "yes", "no")

    asked = "The agent has taken 3 steps by itself. Go on?\n  `no` ends the turn.\nyes or no"
    assert shown.count(asked) == 2
    assert len(acts(chat)) == before + 3
    assert chat.view()["status"] == "idle"


def test_a_failed_turn_is_offered_for_retry_and_goes_on_where_it_failed(talk_to):
    chat = talk_to("flaky")
    offer = "[failed] The agent failed (ConnectionError).\n  /retry goes on"

    first = piped(chat, "/retry", "buy", "/retry")
    chat.probe.record("mended", True)
    reopened = piped(chat, "/retry", "/retry")

    assert "nothing to retry yet" in first and first.count(offer) == 2
    assert reopened.count(offer) == 1 and "[stopped]" not in reopened
    assert "flaky> Did mail." in reopened and "no failed step" in reopened
    assert acts(chat) == ["charge", "mail"]


def test_a_question_whose_node_is_gone_stays_open_until_a_retry_works(serve, new_chat):
    before, after = serve([f"asking={GRAPHS}:asking"]), [f"asking={GRAPHS}:renamed"]
    chat = new_chat("asking", before)
    chat.say(WIRE)
    before.stop()
    renamed = serve(after)

    shown = piped(chat.via(renamed), "yes")
    renamed.stop()
    before.start()

    assert "The agent asks: Wire" in shown.partition("[failed]")[2]
    assert "Did pay." in piped(chat, "/retry")
    assert acts(chat) == ["pay"]


def test_a_conflict_shows_what_was_kept_and_what_was_lost(talk_to, terminal):
    chat = talk_to("keeping")
    read_at = chat.post(chat.body("one", state={"trip": {"to": "Oslo"}})).finish()[-1].cursor
    screen = terminal(chat).expect("you> one", "you>")
    screen.type("/edit replace /trip/to Rome\x1b[2J").expect("state: replace /trip/to")

    chat.post(chat.body("two", state={"trip": {"to": "Bern"}}), state_cursor=read_at).finish()

    screen.expect('[conflict] /trip/to: kept "Bern", lost "Rome\\u001b[2J"')
    assert chat.view()["state"]["trip"] == {"to": "Bern"}


@pytest.mark.parametrize("said", ["hi", script(["Early", gate("mid")])], ids=["idle", "running"])
def test_a_deleted_thread_ends_the_chat_and_does_not_come_back(chat, terminal, said):
    screen = terminal(chat).expect("you>").type(said).expect("chat> ")

    chat.server.http.delete(chat.path).raise_for_status()
    screen.type("still there?")

    assert screen.process.wait(PATIENCE_SECONDS) == 1
    assert screen.text.endswith(f"Thread {chat.id} was deleted. Start a new one.\n")
    assert "To come back" not in screen.text
    assert chat.server.http.get(chat.path).status_code == 404
