"""Text that is held, taken back or not for this client."""

import pytest
from langgraph_sdk import get_sync_client

from tests.dialects.langgraph.streaming.reading import (
    TARGETS,
    Thread,
    saying,
    says,
    texts_shown,
    until,
)
from tests.support.postgres import create_database
from tests.support.script import call, fail, gate, script
from tests.support.server import Server
from tests.support.users import SECRET, token_for

CARD = script(["Card 42", "42 ", gate("mid"), "is yours."])


def said_in(parts):
    return texts_shown(part for part in parts if part.event == "messages")


def test_each_chunk_comes_as_the_model_made_it(thread_of):
    parts = thread_of("tools").run(saying(script(["A b", call("look", key="a")])))

    chunks = [part.data[0] for part in parts if part.event == "messages"][:6]
    assert [chunk["content"] for chunk in chunks[:2]] == ["A", " b"]
    pieces = [(one["name"], one["args"]) for chunk in chunks for one in chunk["tool_call_chunks"]]
    assert pieces == [("look", ""), (None, '{"key"'), (None, ': "a"}')]
    assert chunks[-1]["chunk_position"] == "last"


def test_a_failed_attempts_text_is_removed(thread_of):
    thread = thread_of("retrying")
    parts = until(stream := thread.stream(saying(script(["Oh", gate("mid"), fail()]))), says("Oh"))
    thread.probe.open()

    assert said_in([*parts, *stream]) == ["You said: Again"]


def test_a_failure_is_an_error_that_quotes_nothing(thread_of):
    last = thread_of("chat").run(saying(script(fail())))[-1]

    assert (last.event, last.data["error"]) == ("error", "agent_error")
    assert "hunter2" not in last.data["message"]


def test_redacted_text_is_put_right_and_reaches_no_later_reader(thread_of):
    thread = thread_of("masking")
    seen = until(stream := thread.stream(saying(CARD)), says("42"))
    thread.probe.open()
    run_id = seen[0].data["run_id"]

    assert said_in([*seen, *stream]) == ["Card * is yours."]
    resumed = list(thread.join(run_id, last_event_id=seen[-1].id))
    assert said_in([*seen, *resumed]) == ["Card * is yours."]
    later = list(thread.join(run_id))
    assert said_in(later) == ["Card * is yours."]
    assert "Card 4242" not in str(later)


@pytest.mark.parametrize("agent", ["masking_quote", "refusing", "reasking", "secretive"])
def test_a_dropped_reply_that_may_be_guarded_reaches_no_later_reader(thread_of, agent):
    thread = thread_of(agent)
    thread.probe.open()
    run_id = thread.run(saying(CARD))[0].data["run_id"]

    later = thread.join(run_id, stream_mode="messages-tuple")
    assert "42" not in "".join(part.data[0]["content"] for part in later)


def test_held_text_is_in_no_frame(thread_of):
    thread = thread_of("holding")
    thread.probe.open()

    parts = thread.run(saying(CARD))

    assert "Card 4242" not in str(parts)
    assert said_in(parts) == texts_shown(parts)[1:] == ["Card * is yours."]


def test_a_returned_message_that_is_held_comes_once_it_is_released(thread_of):
    assert said_in(thread_of("holding_whole").run(saying("Hi"))) == ["Card *"]


def test_what_pii_middleware_redacts_is_in_no_frame(thread_of):
    thread = thread_of("careful")
    stream = thread.stream(saying(script(["Ask ann@", "example.com"])))
    parts = until(stream, lambda part: "model" in part.data)
    thread.probe.open()
    parts += stream

    assert "ann@example.com" not in str(parts)
    assert said_in(parts) == ["Ask [REDACTED_EMAIL]"]


def test_no_frame_has_a_hidden_key_or_the_config(thread_of):
    parts = thread_of("hiding").run(saying("Hi"), stream_subgraphs=True)

    assert "Be brief." in str(parts)
    assert "hush" not in str(parts)


@pytest.fixture(scope="module")
def signed_in(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("signed_in")
    with Server(TARGETS, create_database(postgres), folder, jwt_secret=SECRET) as server:
        token = token_for("ann", team="hush")
        with get_sync_client(url=f"{server.url}/langgraph", api_key=token) as client:
            yield lambda agent: Thread(client, agent, folder)


@pytest.mark.parametrize("agent", ["hiding", "whole", "unsaved"])
def test_a_signed_in_client_gets_no_system_message(signed_in, agent):
    parts = signed_in(agent).run(saying("Hi"), stream_subgraphs=True)

    assert "So." in [part.data[0]["content"] for part in parts if part.event.startswith("messages")]
    assert "Be brief." not in str(parts)
    assert "hush" not in str(parts)


def test_a_signed_in_client_who_comes_later_gets_no_dropped_reply(signed_in):
    thread = signed_in("working")
    run_id = thread.run(saying("Hi"))[0].data["run_id"]

    later = list(thread.join(run_id, stream_mode="messages-tuple"))
    assert {part.data[0]["content"] for part in later} == {"", "So: You said: Hi"}


def test_a_signed_in_client_gets_tags_and_none_of_the_graphs_metadata(signed_in):
    _, metadata = until(signed_in("configured").stream(saying("Hi")), says("Hi"))[-1].data

    assert (metadata["tags"], metadata["langgraph_node"]) == (["answer"], "answer")
    assert "part" not in metadata
    assert "ann" not in metadata.values()
