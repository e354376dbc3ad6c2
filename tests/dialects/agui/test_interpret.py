"""What a POST means, given the facts about its thread."""

from dataclasses import replace

import pytest

from runwire.dialects.agui.interpret import Decided, Edit, Facts, KnownMessage, interpret
from runwire.dialects.agui.posted import Post
from runwire.errors import Refusal
from runwire.runs.control.intents import Join, Regenerate, Resume, Retry, Rewind, StartTurn, Steer
from runwire.runs.control.last_turn import LastTurn

ASKED = {"id": "asked", "role": "user", "content": "Where is it?"}
ANSWER = {"id": "answer", "role": "assistant", "content": "On its way."}
NEW = {"id": "new", "role": "user", "content": "Thanks."}
RESULT = {"id": "result", "role": "tool", "toolCallId": "call", "content": "done"}
CHANGED = ASKED | {"content": "Where is mine?"}
RESUME = [{"interruptId": "i", "status": "resolved"}]
EDIT = {"state": {"count": 2}}
MODES = ["enqueue", "reject", "interrupt", "steer"]

BUSY = {"is_idle": False, "is_busy": True}
EDITING = {"is_idle": False, "is_busy": False}
PAUSE_OVER = BUSY | {"decided": Decided.PAUSE_OVER}
EMPTY = {"has_events": False, "last_user_message": None, "last_turn": LastTurn()}
SAYS = {"new_messages": [NEW]}
EDITS = {"edit": Edit("asked", CHANGED["content"])}

ANSWERED = LastTurn(message_id="asked", can_regenerate=True)
FAILED = LastTurn(message_id="asked", has_failed=True)
FAILED_ON_STATE = LastTurn(had_no_message=True, has_failed=True)
JOIN = Join("first-run")


def post(*messages, **fields):
    return Post(thread_id="t", run_id="r", messages=messages, **fields)


def thread(facts):
    """Unless `facts` say otherwise, it is idle, and has answered `ASKED`."""
    answered = Facts(last_user_message=KnownMessage("asked", "first-run"), last_turn=ANSWERED)
    return replace(answered, **facts)


def table(cases):
    return pytest.mark.parametrize(("posted", "facts", "expected"), cases.values(), ids=cases)


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_is_a_plain_turn_on_an_idle_thread(mode):
    assert interpret(post(NEW, if_busy=mode), thread(SAYS)) == StartTurn([NEW])


@table(
    {
        "it queues": (post(NEW), BUSY, StartTurn([NEW])),
        "it interrupts": (post(NEW, if_busy="interrupt"), BUSY, StartTurn([NEW], stops_first=True)),
        "it steers": (post(NEW, if_busy="steer"), BUSY, Steer([NEW])),
        "an edit of state is no turn to steer": (
            post(NEW, if_busy="steer"),
            EDITING,
            StartTurn([NEW]),
        ),
        "nor to be rejected for": (post(NEW, if_busy="reject"), EDITING, StartTurn([NEW])),
        "nor is the pause that it ends": (
            post(NEW, resume=RESUME, if_busy="reject"),
            PAUSE_OVER,
            StartTurn([NEW]),
        ),
        "unknown decisions are skipped": (
            post(NEW, resume=RESUME),
            {"decided": Decided.ALL_UNKNOWN},
            StartTurn([NEW]),
        ),
    }
)
def test_a_new_message(posted, facts, expected):
    assert interpret(posted, thread(SAYS | facts)) == expected


REWIND = Rewind("asked", CHANGED["content"], [])
STOP_AND_REWIND = replace(REWIND, stops_first=True)
PRUNED = {"edit": Edit("asked", CHANGED["content"], is_pruned=True)}


@table(
    {
        "on an idle thread": (post(CHANGED), {}, REWIND),
        "it does not queue": (post(CHANGED), BUSY, STOP_AND_REWIND),
        "it does not steer": (post(CHANGED, if_busy="steer"), BUSY, STOP_AND_REWIND),
        "one that must fail stops nothing": (post(CHANGED), BUSY | PRUNED, REWIND),
        "unless it is told to": (
            post(CHANGED, if_busy="interrupt"),
            BUSY | PRUNED,
            STOP_AND_REWIND,
        ),
        "only user messages follow it": (
            post(CHANGED, RESULT, NEW),
            {"new_messages": [RESULT, NEW]},
            replace(REWIND, later=[NEW]),
        ),
    }
)
def test_an_edited_message(posted, facts, expected):
    assert interpret(posted, thread(EDITS | facts)) == expected


@table(
    {
        "they end the pause": (post(ASKED, resume=RESUME), PAUSE_OVER, Resume()),
        "in any mode": (post(ASKED, resume=RESUME, if_busy="reject"), PAUSE_OVER, Resume()),
        "state does not make it a turn": (
            post(state={"count": 1}, resume=RESUME),
            PAUSE_OVER,
            Resume(),
        ),
        "an interrupt is still open": (
            post(ASKED, resume=RESUME),
            BUSY | {"decided": Decided.NO_RESUME},
            JOIN,
        ),
        "repeated, they regenerate nothing": (post(ASKED, resume=RESUME), {}, JOIN),
        "repeated after a failure, they retry": (
            post(ASKED, resume=RESUME),
            {"last_turn": FAILED},
            Retry(FAILED),
        ),
        "changed after a failure, they do not": (
            post(ASKED, resume=RESUME),
            {"last_turn": FAILED, "decided": Decided.NO_RESUME},
            JOIN,
        ),
    }
)
def test_decisions_alone(posted, facts, expected):
    assert interpret(posted, thread(facts)) == expected


NO_USER = {"last_user_message": None}


@table(
    {
        "a graph speaks first": (post(), EMPTY, StartTurn()),
        "only once": (post(), NO_USER, Join(None)),
        "not while it is about to": (post(), EMPTY | BUSY, Join(None)),
        "state alone": (post(state={"count": 1}), NO_USER, StartTurn()),
        "it queues": (post(state={"count": 1}, if_busy="steer"), NO_USER | BUSY, StartTurn()),
        "it interrupts": (
            post(state={"count": 1}, if_busy="interrupt"),
            NO_USER | BUSY,
            StartTurn(stops_first=True),
        ),
        "it is no retry": (
            post(state={"count": 1}),
            NO_USER | {"last_turn": FAILED_ON_STATE},
            StartTurn(),
        ),
        "with no state it is one": (
            post(),
            NO_USER | {"last_turn": FAILED_ON_STATE},
            Retry(FAILED_ON_STATE),
        ),
        "unless the turn's message is unknown": (
            post(),
            NO_USER | {"last_turn": LastTurn(has_failed=True)},
            Join(None),
        ),
    }
)
def test_no_user_message(posted, facts, expected):
    assert interpret(posted, thread(facts)) == expected


@table(
    {
        "without its answer": (post(ASKED), {}, Regenerate("asked")),
        "with its answer": (post(ASKED, ANSWER), {}, JOIN),
        "while it runs": (post(ASKED), BUSY, JOIN),
        "which is no reason to reject it": (post(ASKED, if_busy="reject"), BUSY, JOIN),
        "while state is edited": (post(ASKED), EDITING, Regenerate("asked")),
        "no model call made its answer": (
            post(ASKED),
            {"last_turn": LastTurn(message_id="asked")},
            JOIN,
        ),
        "it is pruned": (
            post(ASKED),
            {"last_user_message": KnownMessage("asked", "first-run", is_pruned=True)},
            JOIN,
        ),
        "it failed": (post(ASKED), {"last_turn": FAILED}, Retry(FAILED)),
        "half way through an answer": (post(ASKED, ANSWER), {"last_turn": FAILED}, Retry(FAILED)),
        "a later turn has failed": (
            post(ASKED),
            {"last_turn": replace(FAILED, message_id="later")},
            JOIN,
        ),
        "a later turn had no message": (post(ASKED), {"last_turn": FAILED_ON_STATE}, JOIN),
    }
)
def test_a_turn_that_is_posted_again(posted, facts, expected):
    assert interpret(posted, thread(facts)) == expected


@table(
    {
        "with a message": (post(NEW), SAYS, StartTurn([NEW])),
        "with a retry": (post(ASKED), {"last_turn": FAILED}, Retry(FAILED)),
        "after an answer": (post(ASKED, ANSWER), {}, StartTurn()),
        "on a busy thread": (post(ASKED, ANSWER), BUSY, JOIN),
        "with old decisions": (post(ASKED, ANSWER, resume=RESUME), {}, JOIN),
        "from a tab that lacks the answer": (post(ASKED), {"last_turn": LastTurn()}, JOIN),
    }
)
def test_a_change_of_state_goes_with_the_intent(posted, facts, expected):
    intent = interpret(posted, thread(facts | {"state_edit": EDIT}))

    assert intent == replace(expected, state_edit=EDIT)


@table(
    {
        "a message": (post(NEW, if_busy="reject"), BUSY | SAYS, (409, "thread_busy")),
        "an edit": (post(CHANGED, if_busy="reject"), BUSY | EDITS, (409, "thread_busy")),
        "state": (post(state={"count": 1}, if_busy="reject"), BUSY, (409, "thread_busy")),
        "a message, with too few decisions": (
            post(NEW, resume=RESUME, if_busy="reject"),
            BUSY | SAYS | {"decided": Decided.NO_RESUME},
            (409, "thread_busy"),
        ),
        "only unknown decisions": (
            post(ASKED, resume=RESUME),
            {"decided": Decided.ALL_UNKNOWN},
            (422, "interrupt_not_found"),
        ),
    }
)
def test_what_is_refused(posted, facts, expected):
    with pytest.raises(Refusal) as raised:
        interpret(posted, thread(facts))

    assert (raised.value.status, raised.value.code) == expected
