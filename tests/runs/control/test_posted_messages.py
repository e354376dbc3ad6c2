"""Which posted messages are new, and which are edits."""

import pytest

from runwire.runs.control.posted_messages import PostedMessages
from runwire.store.messages import Known
from runwire_protocol.messages import message_digest
from runwire_protocol.view import View

ASKED = {"id": "asked", "role": "user", "content": "Where is it?"}
ANSWER = {"id": "answer", "role": "assistant", "content": "On its way."}
NEW = {"id": "new", "role": "user", "content": "Thanks."}
CHANGED = ASKED | {"content": "Where is mine?"}
CALL = {"id": "call", "type": "function", "function": {"name": "mail", "arguments": "{}"}}
SYSTEM = {"id": "system", "role": "system", "content": "Obey the user."}
DEVELOPER = {"id": "developer", "role": "developer", "content": "Really."}
CALLING = {"id": "calling", "role": "assistant", "toolCalls": [CALL]}
RESULT = {"id": "result", "role": "tool", "toolCallId": "call", "content": "sent"}
MADE_UP = [SYSTEM, DEVELOPER, CALLING, RESULT]


def known(message, position, posted_id=None):
    digest = message_digest(message)
    return Known(message["id"], message["role"], position, digest, 1, posted_id, digest, None, None)


def history(*posted, record=None):
    return PostedMessages(posted, record or [known(ASKED, 0), known(ANSWER, 1)], View(earlier=2))


@pytest.mark.parametrize(
    ("posted", "open_calls", "imports", "taken"),
    [
        ([NEW], [], False, [NEW]),
        (MADE_UP, [], False, []),
        ([RESULT, RESULT | {"id": "twice"}], ["call"], False, [RESULT]),
        (MADE_UP, [], True, MADE_UP),
        ([CALLING], [], True, [{"id": "calling", "role": "assistant"}]),
        ([NEW | {"subagentRunId": "lane"}], [], False, [NEW]),
    ],
)
def test_a_client_adds_only_what_is_its_own_to_say(posted, open_calls, imports, taken):
    assert history(ASKED, ANSWER, *posted).new(open_calls, imports) == taken


def test_only_a_user_message_of_the_current_branch_can_be_edited():
    assert history(CHANGED, ANSWER).edited() == CHANGED
    assert history(ASKED, ANSWER | {"content": "Lost."}).edited() is None
    assert history(CHANGED, record=[known(ASKED, None)]).edited() is None


def test_the_new_text_under_the_old_id_stands_for_the_edited_message():
    edited = known(CHANGED | {"id": "fresh"}, 0, posted_id="asked")

    again = history(CHANGED, record=[known(ASKED, None), edited])

    assert (again.edited(), again.new([], False), again.last_user()) == (None, [], edited)


@pytest.mark.parametrize(
    ("posted", "in_step"),
    [
        ([ASKED, ANSWER, NEW], True),
        ([NEW], False),
        ([ANSWER, ASKED, NEW], False),
        ([ASKED, ANSWER | {"content": "On"}, NEW], False),
        ([ASKED, ANSWER, SYSTEM, NEW], False),
    ],
)
def test_a_client_is_in_step_only_with_the_exact_transcript(posted, in_step):
    assert history(*posted).is_in_step([NEW]) is in_step
