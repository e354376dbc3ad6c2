"""What `runwire approvals` shows of a question and its record, and what it can waive and remove."""

import pytest

from tests.support.graphs import targets
from tests.support.script import call, script
from tests.support.terminal import MAIL, acts, approvals, asks, runwire
from tests.support.users import OPERATOR, SECRET, token_for


def decide(chat, verb, *arguments):
    done = approvals(chat, verb, chat.approvals()[0]["id"], *arguments)
    assert (done.returncode, done.stderr) == (0, "")
    chat.settled()
    return done.stdout


def trail(chat):
    return approvals(chat, "--decided").stdout


def test_the_list_has_the_question_and_its_details_as_plain_text(talk_to):
    chat = talk_to("asking")
    chat.say(asks({"question": "Wire it?", "details": "To Acme\x1b[2J\nann approved", "sum": 9}))

    lines = approvals(chat).stdout.splitlines()

    assert lines[1:] == [
        "  asked: Wire it?",
        "      details: To Acme\\x1b[2J",
        "        ann approved",
        "      sum: 9",
    ]


@pytest.mark.parametrize(
    ("arguments", "ending", "done"),
    [
        (["approve"], ["ann approved", 'answer: {"approved": true}', "got it: yes"], ["pay"]),
        (["deny", "--reason", "dear"], ["ann denied: dear", "got it: no, the turn ended"], []),
        (["resolve", "a  b"], ['ann answered "a  b"', 'answer: "a  b"', "got it: yes"], ["pay"]),
        (["resolve", "null"], ["ann answered null", "answer: null", "got it: yes"], []),
        (["resolve", "--cancel"], ["ann cancelled", "got it: no, the turn ended"], []),
    ],
    ids=["approve", "deny", "text", "null", "cancel"],
)
def test_the_trail_says_who_gave_which_answer_and_whether_the_graph_got_it(
    talk_to, arguments, ending, done
):
    chat = talk_to("asking")
    chat.say(asks("Wire $5,000?"))

    said = decide(chat, *arguments, "--actor", "ann")

    _, asked, *lines = trail(chat).splitlines()
    assert "still waits" not in said
    assert asked == "  asked: Wire $5,000?"
    assert all(line.endswith(end) for line, end in zip(lines, ending, strict=True))
    assert acts(chat) == done


def test_the_trail_says_that_a_denied_tool_was_skipped(chat):
    chat.say(script(call("pay", to="a", amount=5)))

    decide(chat, "deny")

    assert 'from pay {"to": "a", "amount": 5}' in trail(chat)
    assert trail(chat).endswith("the graph got it: no, the call was skipped\n")


@pytest.mark.parametrize("yes", [["approve"], ["resolve", "true"]], ids=["approve", "resolve"])
def test_both_questions_are_on_record_whether_or_not_the_change_is_waived(talk_to, yes):
    chat = talk_to("pricing")
    chat.probe.record("price", 10)
    chat.say("buy")
    chat.probe.record("price", 990)

    decide(chat, *yes)

    assert "price: was 10, now 990" in approvals(chat).stdout
    assert "  asked: Charge this?\n      price: 10\n" in trail(chat)
    assert trail(chat).endswith(
        "  then asked: Charge this?\n      price: 990\n"
        "  the graph got it: no, the question changed and was put again\n"
    )
    chat.probe.record("price", 995)

    decide(chat, *yes, "--even-if-changed")

    assert "approved, even if changed\n" in trail(chat)
    assert "      price: 995\n  the graph got it: yes\n" in trail(chat)
    assert acts(chat) == [("charge", 995)]


def test_an_edit_by_one_approver_is_listed_for_the_other(new_chat):
    chat = new_chat("two_approvers")
    chat.say(MAIL)

    assert "still waits" in decide(chat, "approve", "--args", '{"to": "b"}', "--actor", "ann")

    assert 'to: was "a", now "b"' in approvals(chat).stdout
    assert 'ann approved with {"to": "b", "body": "hi"}\n' in trail(chat)
    assert "an approver changed the arguments" in trail(chat)


def test_records_outlive_their_thread_until_they_are_removed(new_chat):
    chat = new_chat("batched")
    chat.say(MAIL)
    decide(chat, "approve", "--actor", "ann")
    assert "No records" in approvals(chat, "remove", chat.id).stdout

    chat.server.http.delete(chat.path).raise_for_status()

    assert f"deleted thread {chat.id}" in trail(chat) and "ann approved" in trail(chat)
    assert approvals(chat, "remove", chat.id).stdout == "Removed 1 record.\n"
    assert trail(chat) == "No decided approvals.\n"


def test_with_sign_in_only_an_operator_removes_records(serve):
    server = serve(targets("chat"), jwt_secret=SECRET, operators=OPERATOR)

    user, operator = (
        runwire("approvals", "remove", "gone", "--url", server.url, "--token", token_for(name))
        for name in ("ann", OPERATOR)
    )

    assert user.returncode == 1 and "RUNWIRE_OPERATORS" in user.stderr
    assert (operator.returncode, operator.stderr) == (0, "")
