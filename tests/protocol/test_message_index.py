"""The index of a transcript says what a search through all of it would."""

from hypothesis import given
from hypothesis import strategies as st

from runwire_protocol.message_index import MessageIndex
from runwire_protocol.messages import in_lane, this_turn, tool_result, unanswered
from tests.protocol.strategies import seeded

LANES = [None, "one", "two"]
deeds = st.tuples(st.sampled_from(["user", "assistant", "call", "result"]), st.integers(0, 20))


def act(index, deed, choice, name):
    replies = [message for message in index.messages if message["role"] == "assistant"]
    calls = unanswered(index.messages)
    if deed == "call" and replies:
        index.add_call(replies[choice % len(replies)], {"id": name})
    elif deed == "result" and calls:
        reply, call = calls[choice % len(calls)]
        place = index.place_of_result(call["id"])
        between = index.messages[index.messages.index(reply) + 1 : place]
        assert all(message["role"] == "tool" for message in between)
        assert all(message["role"] != "tool" for message in index.messages[place : place + 1])
        index.insert(place, tool_result(name, call["id"], "", None, ok=True))
    elif deed in ("user", "assistant"):
        index.insert(len(index.messages), in_lane({"id": name, "role": deed}, LANES[choice % 3]))


@seeded(200)
@given(st.lists(deeds, max_size=25))
def test_an_index_agrees_with_a_search(script):
    kept_up = MessageIndex([])
    for number, (deed, choice) in enumerate(script):
        act(kept_up, deed, choice, str(number))
    messages = kept_up.messages

    for index in (kept_up, MessageIndex(messages)):
        assert [index.place_of(m["id"]) for m in messages] == list(range(len(messages)))
        assert [m for m in messages if index.is_in_turn(m["id"])] == this_turn(messages)
        assert index.unanswered() == unanswered(messages)
        assert index.unanswered_in_turn() == unanswered(this_turn(messages))
        assert index.unanswered(["one"], "1") == [
            (reply, call)
            for reply, call in unanswered(messages)
            if reply.get("subagentRunId") == "one" and call["id"].startswith("1")
        ]
