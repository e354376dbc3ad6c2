"""What a model streams: text, reasoning, tool calls and usage."""

import json

import pytest

from tests.support.checks import check_agreement, check_thread
from tests.support.events import ids, kinds, marks, outcome, roles, select, texts, tool_calls
from tests.support.judge import user
from tests.support.script import call, chunk, echo, gate, script, thought


def piece(index, args=None, call_id=None, name=None):
    return chunk(tool_call_chunks=[{"index": index, "id": call_id, "name": name, "args": args}])


def words(text):
    return chunk([{"type": "text", "text": text, "index": 1}])


def test_a_rebuilt_reply_is_one_bubble_with_one_id(featuring):
    chat = featuring("rebuilding")
    tab = chat.tab().send("hi")

    (start,) = select(tab.events, "TEXT_MESSAGE_START")
    assert ids(chat.tab().load().messages)[1:] == [start["messageId"]]
    assert "MESSAGES_SNAPSHOT" not in kinds(tab.events)
    check_thread(chat, tab)


def test_a_router_with_emission_off_sends_nothing(featuring):
    chat = featuring("routing")
    tab = chat.tab().send("hi")

    assert texts(tab.messages) == ["hi", echo("hi")]
    assert not any(b"ROUTER" in frame.raw for frame in chat.log())
    check_thread(chat, tab)


def test_calls_are_told_apart_in_sequence_and_interleaved(featuring):
    a = [piece(0, "", "a", "lookup"), piece(0, '{"key":'), piece(0, '"a"}')]
    b = [piece(1, "", "b", "lookup"), piece(1, '{"key":'), piece(1, '"b"}')]
    for pieces in ([*a, *b], [part for pair in zip(a, b, strict=True) for part in pair]):
        chat = featuring("rich")
        tab = chat.tab().send(script(pieces))

        assert tool_calls(tab.messages) == [("lookup", {"key": "a"}), ("lookup", {"key": "b"})]
        results = {m["toolCallId"]: m["content"] for m in tab.messages if m["role"] == "tool"}
        assert results == {"a": "value of a", "b": "value of b"}
        check_thread(chat, tab)


def test_a_call_is_joined_by_index_and_streamed_live(featuring):
    chat = featuring("rich")
    pieces = [piece(1, None, "a", "lookup"), piece(1, '{"key":'), gate("mid"), piece(1, '"a"}')]
    tab = chat.tab().start(script(pieces))

    assert marks(tab.until("TOOL_CALL_START"))["label"] == "Looking it up"
    assert tab.until("TOOL_CALL_ARGS")["delta"] == '{"key":'
    chat.probe.open()
    assert tool_calls(tab.finish().messages) == [("lookup", {"key": "a"})]
    check_thread(chat, tab)


def test_reasoning_shows_once_and_goes_back_signed(featuring):
    chat = featuring("rich")
    reply = [thought("Let me "), gate("mid"), thought("see.", signature="s1g"), words("Yes.")]
    tab = chat.tab().start(script(reply))
    tab.until("REASONING_MESSAGE_CONTENT")
    late = chat.tab().attach()
    late.until("REASONING_MESSAGE_CONTENT")
    chat.probe.open()

    assert late.finish().messages == tab.finish().messages
    assert texts(tab.send("again").messages, "reasoning") == ["Let me see."]
    assert "MESSAGES_SNAPSHOT" not in kinds(tab.events)
    signed = {"type": "thinking", "thinking": "Let me see.", "signature": "s1g", "index": 0}
    assert chat.probe.inputs[-1][2]["blocks"][0] == signed
    check_thread(chat, tab)


def test_reasoning_is_stopped_and_rewound_with_its_reply(featuring):
    chat = featuring("rich")
    tab = chat.tab().start(script([thought("Hmm"), gate("mid")]))
    tab.until("REASONING_MESSAGE_CONTENT")
    chat.apply("stop")
    assert marks(tab.finish().messages[1]) == {"stopped": True}

    chat.apply("rewind", messageId=tab.messages[0]["id"], content="plain")
    assert roles(chat.settled()["messages"]) == ["user", "assistant"]
    check_thread(chat, tab.load())


def test_unknown_blocks_are_skipped(featuring):
    chat = featuring("rich")
    tab = chat.tab().send(script([chunk([{"type": "hologram", "index": 0}]), words("Yes.")]))

    assert texts(tab.messages)[1:] == ["Yes."]
    check_thread(chat, tab)


def test_running_totals_of_usage_count_once_and_parts_add_up(featuring):
    def used(tokens_in, tokens_out):
        counts = {"input_tokens": tokens_in, "output_tokens": tokens_out}
        return chunk("x", usage_metadata=counts | {"total_tokens": tokens_in + tokens_out})

    for reply in ([used(9, 1), used(9, 2), used(9, 3)], [used(9, 1), used(0, 1), used(0, 1)]):
        chat = featuring("rich")
        tab = chat.tab().send(script(reply))

        (usage,) = tab.events[-1]["usage"]
        assert (usage["inputTokens"], usage["outputTokens"], usage["totalTokens"]) == (9, 3, 12)
        assert chat.run(tab.run_id)["usage"] == [usage]


def test_a_result_crosses_the_wire_once_and_the_prompt_never(featuring):
    chat = featuring("rich")
    frames = chat.post(chat.body(script(call("fetch_page", size=34_000)))).finish()

    sent = b"".join(frame.raw for frame in frames)
    assert 34_000 <= sent.count(b"z") < 34_100
    assert b"house rules" not in sent
    assert "house rules" in chat.probe.inputs[0][0]["content"]
    check_thread(chat)


def test_a_refused_document_is_a_visible_error_and_text_works_next(featuring):
    chat = featuring("rich")
    source = {"type": "data", "value": "JVBERg==", "mimeType": "application/pdf"}
    document = {"type": "document", "source": source, "metadata": {"filename": "bill.pdf"}}
    content = [{"type": "text", "text": "Read it."}, document]
    tab = chat.tab().set([user(content)]).send()

    assert outcome(tab.events) == "error"
    ((block,),) = chat.probe.values("files")
    assert (block["base64"], block["extras"]["filename"]) == ("JVBERg==", "bill.pdf")
    check_thread(chat, tab)
    assert chat.view()["messages"][0]["content"] == content
    assert "bill.pdf" in chat.probe.inputs[-1][1]["content"]


def test_media_comes_back_from_tools_and_models(featuring):
    chat = featuring("rich")
    sound = {"type": "audio", "base64": "aGk=", "mime_type": "audio/wav"}
    tab = chat.tab().send(script(call("snap"), [chunk([sound]), words("Listen.")]))

    result, *_, attachment = tab.messages[2:]
    assert [part["type"] for part in result["content"]] == ["text", "image"]
    source = {"type": "data", "value": "aGk=", "mimeType": "audio/wav"}
    assert attachment["content"]["data"] == {"type": "audio", "source": source}
    check_thread(chat, tab)


def test_a_citation_names_its_span_source_call_and_cursor(featuring):
    chat = featuring("rich")
    link = "[the table](https://example.org/tides)"
    answer = f"\N{WATER WAVE} See {link}, not https://example.org/made-up."
    tab = chat.tab().send(script(call("search", query="tides"), answer))

    (citation,) = marks(tab.messages[-1])["citations"]
    (result,) = [f for f in chat.log() if f.event["type"] == "TOOL_CALL_RESULT"]
    assert citation == {
        "start": 7,
        "end": 7 + len(link),
        "text": link,
        "title": "the table",
        "url": "https://example.org/tides",
        "cursor": result.cursor,
        "toolCallId": result.event["toolCallId"],
    }
    check_thread(chat, tab)


def test_a_tool_has_a_label_progress_and_a_skeleton_that_fills_in(featuring):
    chat = featuring("rich")
    tab = chat.tab().start(script(call("list_orders", gate="slow")))
    started, skeleton = tab.until("TOOL_CALL_START"), tab.until("ACTIVITY_SNAPSHOT")
    progress = tab.until("CUSTOM", name="runwire.progress")["value"]

    assert marks(started)["label"] == "Listing your orders"
    assert (skeleton["activityType"], skeleton["content"]["status"]) == ("table", "pending")
    assert progress == {"toolCallId": started["toolCallId"], "message": "Reading", "fraction": 0.5}
    late = chat.tab().attach()
    assert late.until("CUSTOM", name="runwire.progress")["value"] == progress
    chat.probe.open()
    (table,) = [m for m in tab.finish().messages if m["role"] == "activity"]
    assert table["id"] == skeleton["messageId"]
    assert table["content"]["data"] == {"columns": ["id"], "rows": [["A1"]]}
    assert "MESSAGES_SNAPSHOT" not in kinds(tab.send("next").events)
    check_thread(chat, tab, late.finish().load())


def test_a_live_artifact_fills_field_by_field_and_its_tool_gets_whole_arguments(featuring):
    chat = featuring("rich")
    arguments = {"title": "Sales by month", "labels": ["January"]}
    tab = chat.tab().start(script(call("draw", midway="mid", **arguments)))
    tab.until("ACTIVITY_DELTA")

    assert tab.messages[-1]["content"]["data"] == json.loads(json.dumps(arguments)[:25] + '"}')
    assert chat.probe.tools == []
    chat.probe.open()
    assert tab.finish().messages[2]["content"]["data"] == arguments
    assert chat.probe.tools == [("draw", arguments)]
    check_thread(chat, tab)


def test_no_skeleton_outlasts_a_failure_or_a_stop(featuring):
    chat = featuring("rich")
    tab = chat.tab().send(script(call("cancel_plan", works=False)))
    tab.start(script(call("list_orders", gate="tool"))).until("CUSTOM")
    chat.apply("stop")
    tab.finish().start(script(call("draw", midway="mid", title="t", labels=[])))
    tab.until("ACTIVITY_SNAPSHOT")
    chat.apply("stop")

    shown = [m["content"]["status"] for m in tab.finish().messages if m["role"] == "activity"]
    assert shown == ["failed", "failed"]
    check_thread(chat, tab)


def test_a_tool_with_no_label_gets_a_readable_one(featuring):
    tab = featuring("rich").tab().send(script(call("fetch_page", size=1)))

    assert marks(select(tab.events, "TOOL_CALL_START")[0]) == {"label": "Fetch page"}


def test_a_run_starts_before_the_model_answers_and_a_queued_one_says_so(featuring):
    chat = featuring("rich")
    first = chat.tab().start(script([gate("slow"), "One."]))
    first.until("STEP_STARTED")
    second = chat.tab().start("two")

    assert second.until("CUSTOM", name="runwire.queued")["value"] == {"runId": second.run_id}
    chat.probe.open()
    assert kinds(second.finish().events).count("RUN_STARTED") == 1
    check_agreement(chat, second)


def test_a_rebuilt_reply_keeps_its_id_when_its_ends_are_trimmed(featuring):
    tab = featuring("rebuilding").tab().send(script("Yes.\n"))

    (start,) = select(tab.events, "TEXT_MESSAGE_START")
    assert [(m["id"], m["content"]) for m in tab.messages[1:]] == [(start["messageId"], "Yes.")]


def test_a_call_starts_only_when_its_name_is_whole(featuring):
    pieces = [piece(0, "", "a", "look"), piece(0, name="up"), piece(0, '{"key":"a"}')]
    tab = featuring("rich").tab().send(script(pieces))

    (start,) = select(tab.events, "TOOL_CALL_START")
    assert (start["toolCallName"], marks(start)["label"]) == ("lookup", "Looking it up")


def test_a_stop_in_a_fallback_keeps_nothing_of_the_attempt_that_broke_off(featuring):
    chat = featuring("retrying")
    tab = chat.tab().start(script(["One two", gate("mid")])).until_text("two")
    chat.apply("stop")

    assert texts(tab.finish().messages)[1:] == ["One two"]
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["rich", "terse"])
def test_a_model_that_a_tool_calls_speaks_aside(featuring, agent):
    chat = featuring(agent)
    tab = chat.tab().send(script(call("sum_up", text="inner")))

    inner, answer = map(marks, select(tab.events, "TEXT_MESSAGE_END"))
    assert inner["aside"] and answer == {"phase": "final"}
    assert texts(tab.messages, "assistant") == ["", "Done."]
    check_thread(chat, tab)


def test_a_reply_to_which_its_node_adds_a_call_becomes_a_preamble(featuring):
    chat = featuring("adding")
    tab = chat.tab().send(script("Let me see."))

    assert texts(tab.messages)[1:] == ["Let me see.", "value of a", "Done."]
    assert [marks(message)["phase"] for message in tab.messages[1::2]] == ["preamble", "final"]
    assert "MESSAGES_SNAPSHOT" not in kinds(tab.events)
    check_agreement(chat, tab)
