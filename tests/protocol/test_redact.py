"""Blanking what a graph has taken back leaves a log that folds, with none of it."""

from hypothesis import given

from runwire_protocol import events
from runwire_protocol.marks import marks, marks_of
from runwire_protocol.messages import calls_of, text_of
from runwire_protocol.redact import TakenBack, redact, with_text
from runwire_protocol.view import fold
from tests.protocol.strategies import logs, seeded
from tests.protocol.views import received

CITED = marks(phase="final", citations=[{"start": 0, "end": 6, "text": "secret"}])


class Everything:
    def __contains__(self, key):
        return key is not None


@seeded(30)
@given(logs())
def test_a_blanked_log_has_the_same_messages_with_no_text_and_no_arguments(log):
    blanked = received(log)

    for event in blanked:
        redact(event, TakenBack(Everything(), Everything()))

    view = fold(blanked)
    assert [m["id"] for m in view.messages] == [m["id"] for m in fold(log).messages]
    assert not any(map(text_of, view.messages))
    assert not any(call["function"]["arguments"] for m in view.messages for call in calls_of(m))
    assert not any(waiting["content"] for waiting in view.waiting)


@seeded(10)
@given(logs())
def test_what_is_not_taken_back_stays(log):
    blanked = received(log)

    for event in blanked:
        redact(event, TakenBack({"another"}, {"another"}))

    assert blanked == log


def test_citations_go_with_the_text_that_they_quote():
    end = events.text_end("m", None, CITED)
    message = {"id": "m", "role": "assistant", "content": "secret", "metadata": CITED}

    redact(end, TakenBack({"m"}, ()))
    replaced = with_text(message, "A note.")

    assert marks_of(end) == marks_of(replaced) == {"phase": "final"}
    assert text_of(replaced) == "A note."
    assert "citations" in marks_of(message)
