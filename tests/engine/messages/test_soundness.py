"""Cut, filtered, invalid, repeated or id-less output is marked, not acted on, and ruins nothing."""

import json
import uuid

import pytest
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage

from runwire.engine.messages.broken import RESULTS
from runwire.engine.messages.sendable import sendable
from runwire.engine.messages.soundness import sound_reply
from tests.engine.messages.misbehaving_graphs import NAMES
from tests.support.checks import check_agreement, check_thread
from tests.support.events import kinds, marks, select, texts, tool_calls
from tests.support.script import call, chunk, gate, script
from tests.support.thorough import thorough

TARGETS = [f"{name}=tests.engine.messages.misbehaving_graphs:{name}" for name in NAMES]
PAINT = [{"name": "paint", "description": "Paint.", "parameters": {"type": "object"}}]
HALF = '{"text": "pay 10'
SUCCESS = {"type": "success"}


@pytest.fixture(scope="module")
def server(shared_server):
    with shared_server(TARGETS, "misbehaving") as server:
        yield server


@pytest.fixture
def chat_with(new_chat, server):
    return lambda agent: new_chat(agent, server)


def raw(arguments, call_id="cut", name="note", index=9):
    piece = {"index": index, "id": call_id, "name": name, "args": arguments}
    return chunk(tool_call_chunks=[piece])


def ending(reason):
    return chunk(response_metadata={"finish_reason": reason})


def outcomes(messages):
    """Each call's arguments, with the status and the text of its result."""
    results = {m["toolCallId"]: m for m in messages if m["role"] == "tool"}
    return [
        (
            c["function"]["arguments"].replace('":"', '": "'),
            marks(result).get("status"),
            result.get("content"),
        )
        for c in calls_in(messages)
        for result in [results.get(c["id"], {})]
    ]


def told(chat):
    """The calls and the results in the model's last input."""
    given = chat.probe.inputs[-1]
    return tool_calls(given), texts(given, "tool")


def calls_in(messages):
    return [one for message in messages for one in message.get("toolCalls", [])]


def note(text):
    return json.dumps({"text": text})


def test_what_is_sound_is_not_touched():
    whole = AIMessage("", tool_calls=[{"id": "a", "name": "note", "args": {"text": "x"}}])
    pieces = [{"id": "a", "name": "note", "args": "", "index": 0}]

    for reply in (whole, AIMessageChunk("", tool_call_chunks=pieces), AIMessage("Hi.")):
        assert sound_reply(reply, lambda _: True) is reply
    history = [HumanMessage("Hi"), whole, ToolMessage("", tool_call_id="a")]
    assert sendable(history, {"a": "Done."}) == history


def test_a_cut_call_stays_invalid_when_its_chunk_is_read_again():
    pieces = [{"id": "a", "name": "note", "args": HALF, "index": 0}]
    reply = sound_reply(AIMessageChunk("", tool_call_chunks=pieces), lambda _: False)

    for again in (reply, AIMessageChunk(**reply.model_dump()), reply + AIMessageChunk("")):
        assert (again.tool_calls, len(again.invalid_tool_calls)) == ([], 1)


@pytest.mark.parametrize("agent", ["created", "held", "whole", thorough("nested")])
def test_cut_text_says_why_and_is_not_final(chat_with, agent):
    chat = chat_with(agent)
    tab = chat.tab().send(script(["It was a dark and", ending("length")]))
    tab.send(script([ending("content_filter")]))

    replies = [(m.get("content", ""), marks(m)) for m in tab.messages if m["role"] == "assistant"]
    assert replies == [("It was a dark and", {"cut": "length"}), ("", {"cut": "content_filter"})]
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["created", "approving", "looping", "adding", "nested", "whole"])
def test_a_cut_call_does_not_run_and_the_model_is_told(chat_with, agent):
    chat = chat_with(agent)
    tab = chat.tab().send(script([raw(HALF), ending("length")], "Sorry."))

    assert chat.probe.tools == []
    assert [one[1:] for one in outcomes(tab.messages)] == [("failed", RESULTS["length"])]
    assert marks(*calls_in(tab.messages)) == {"label": "Note", "partial": True, "cut": "length"}
    assert told(chat) == ([("note", {})], [RESULTS["length"]])
    assert texts(tab.messages)[-1] == "Sorry."
    assert "MESSAGES_SNAPSHOT" not in kinds(tab.events)
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["created", "looping", "by_hand", thorough("adding")])
@pytest.mark.parametrize(
    ("arguments", "end", "reason"),
    [
        (HALF, "length", "length"),
        thorough("", "length", "length"),
        ("{text: a}", "stop", "invalid"),
    ],
)
def test_the_whole_calls_beside_a_broken_one_run(chat_with, agent, arguments, end, reason):
    chat = chat_with(agent)
    tab = chat.tab().send(script([call("note", text="a"), raw(arguments), ending(end)]))

    assert chat.probe.tools == [("note", {"text": "a"})]
    assert outcomes(tab.messages) == [
        (note("a"), "succeeded", "noted a"),
        (arguments or "{}", "failed", RESULTS[reason]),
    ]
    calls, results = told(chat)
    assert calls == [("note", {"text": "a"}), ("note", {})] and len(results) == 2
    assert texts(tab.messages)[-1] == "Done."
    check_thread(chat, tab)


@pytest.mark.parametrize(
    ("agent", "arguments", "end", "reason"),
    [
        ("looping", "{text: a}", "tool_calls", "invalid"),
        ("created", HALF, "tool_calls", "invalid"),
        ("nested", "[1]", "tool_calls", "invalid"),
        ("adding", note("a"), "content_filter", "content_filter"),
        ("by_hand", HALF, "length", "length"),
    ],
)
def test_a_call_that_the_graph_passes_over_fails_and_the_next_turn_works(
    chat_with, agent, arguments, end, reason
):
    chat = chat_with(agent)
    tab = chat.tab().send(script([raw(arguments), ending(end)]))

    assert tab.events[-1]["outcome"] == SUCCESS
    assert outcomes(tab.messages) == [(arguments, "failed", RESULTS[reason])]
    check_thread(chat, tab)
    assert chat.probe.tools == []
    calls, results = told(chat)
    assert calls == [("note", {})] and len(results) == 1


@pytest.mark.parametrize("agent", ["created", "looping"])
def test_an_invalid_calls_failure_never_answers_a_later_call_with_its_id(chat_with, agent):
    chat = chat_with(agent)
    tab = chat.tab().send(script(raw("{text: a}"))).send(script(raw(note("b"))))

    assert outcomes(tab.messages)[1] == (note("b"), "succeeded", "noted b")
    check_thread(chat, tab)


def test_a_model_that_is_always_cut_is_not_asked_without_end(chat_with):
    chat = chat_with("created")
    tab = chat.tab().send(script(*[[raw(HALF), ending("length")]] * 9))

    assert outcomes(tab.messages) == [(HALF, "failed", RESULTS["length"])] * 4
    check_thread(chat, tab)


def test_an_id_that_was_trimmed_from_the_history_is_not_shown_twice(chat_with):
    chat = chat_with("trimming")
    tab = chat.tab().send(script(raw(note("a")))).send("Hi").send(script(raw(note("b"))))

    assert outcomes(tab.messages) == [(note(t), "succeeded", f"noted {t}") for t in "ab"]
    check_thread(chat, tab)


@pytest.mark.parametrize("then", ["approve", "stop"])
def test_a_cut_call_stays_unmade_across_a_pause(chat_with, then):
    chat = chat_with("nested_loop")
    reply = [call("note", text="a"), call("pay", to="ann", amount=5), raw(HALF), ending("length")]
    tab = chat.tab().send(script(reply))
    assert outcomes(tab.messages)[2][1] == "failed"
    if then == "approve":
        tab.resume({"approved": True})
    else:
        chat.apply("stop")
        tab.load()

    assert [given for name, given in chat.probe.tools if name == "note"] == [{"text": "a"}]
    assert outcomes(tab.messages)[2] == (HALF, "failed", RESULTS["length"])
    check_thread(chat, tab)


@pytest.mark.thorough
def test_a_cut_call_stays_unmade_across_a_takeover(serve, new_chat):
    api, first = serve(TARGETS, "api"), serve(TARGETS, "worker", lease_seconds=1)
    chat = new_chat("looping", api)
    tab = chat.tab().start(
        script([call("lookup", key="a", gate="in"), raw(HALF), ending("length")])
    )
    chat.probe.reached("in")
    first.kill()
    chat.probe.open()
    serve(TARGETS, "worker")

    assert outcomes(tab.finish().messages)[1] == (HALF, "failed", RESULTS["length"])
    assert {name for name, _ in chat.probe.tools} == {"lookup"}
    check_thread(chat, tab)


def answer_paint(tab, content):
    (call_id,) = tab.events[-1]["outcome"]["pendingToolCallIds"]
    result = {"id": uuid.uuid4().hex, "role": "tool", "toolCallId": call_id, "content": content}
    return tab.set([*tab.messages, result]).send(tools=PAINT)


@pytest.mark.parametrize("agent", ["created", "toolless"])
def test_a_frontend_is_asked_only_for_the_whole_call(chat_with, agent):
    chat = chat_with(agent)
    reply = [raw("{}", "a", "paint", 0), raw(HALF, "b", "paint", 1), ending("length")]
    tab = answer_paint(chat.tab().send(script(reply), tools=PAINT), "painted")

    assert [result for *_, result in outcomes(tab.messages)] == ["painted", RESULTS["length"]]
    assert sorted(texts(chat.probe.inputs[-1], "tool")) == [RESULTS["length"], "painted"]
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["created", "toolless", thorough("looping")])
def test_one_id_in_many_replies_keeps_each_frontend_result(chat_with, agent):
    chat, paint = chat_with(agent), raw("{}", "paint:0", "paint")
    tab = answer_paint(chat.tab().send(script(paint), tools=PAINT), "red")
    answer_paint(answer_paint(tab.send(script(paint, paint), tools=PAINT), "green"), "blue")

    assert texts(tab.messages, "tool") == ["red", "green", "blue"]
    assert texts(chat.probe.inputs[-1], "tool") == ["red", "green", "blue"]
    check_thread(chat, tab)


@pytest.mark.parametrize(
    ("agent", "call_id", "indexes"),
    [
        ("created", "same", (0, 1)),
        ("looping", "same", (None, None)),
        ("adding", None, (0, 1)),
        ("whole", "", (0, 1)),
        ("by_hand", None, (None, None)),
    ],
)
def test_calls_with_one_id_or_none_each_get_their_result(chat_with, agent, call_id, indexes):
    chat = chat_with(agent)
    reply = [raw(note(text), call_id, index=i) for text, i in zip("ab", indexes, strict=True)]
    tab = chat.tab().send(script(reply))

    assert outcomes(tab.messages) == [(note(t), "succeeded", f"noted {t}") for t in "ab"]
    assert told(chat) == ([("note", {"text": t}) for t in "ab"], ["noted a", "noted b"])
    assert "MESSAGES_SNAPSHOT" not in kinds(tab.events)
    check_thread(chat, tab)


def test_parallel_lanes_that_use_one_id_each_get_their_result(chat_with):
    chat = chat_with("fanning")
    first, second = (json.dumps({"key": key, "gate": key}) for key in "ab")
    jobs = script(raw(first, "same", "lookup")), script([gate("go"), raw(second, "same", "lookup")])
    tab = chat.tab().start("|".join(jobs))
    for held, opened in (("a", "go"), ("b", "a")):
        chat.probe.reached(held)
        chat.probe.open(opened)
    tab.until("TOOL_CALL_RESULT")
    chat.probe.open()

    expected = [(first, "succeeded", "value of a"), (second, "succeeded", "value of b")]
    assert outcomes(tab.finish().messages) == expected
    check_agreement(chat, tab)


@pytest.mark.parametrize("agent", ["nested", "nested_loop"])
@pytest.mark.parametrize("with_history", [False, True])
def test_a_handoff_that_leaves_no_result_has_succeeded(chat_with, agent, with_history):
    chat = chat_with(agent)
    tab = chat.tab().send(script(call("transfer", with_history=with_history)))

    assert tab.events[-1]["outcome"] == SUCCESS
    assert [one[1:] for one in outcomes(tab.messages)] == [("succeeded", "Done.")]
    assert texts(tab.messages)[-1] == "Billing here."
    check_thread(chat, tab)


@pytest.mark.parametrize(
    ("agent", "result"), [("to_model", "Done."), ("by_node", "The conversation was handed over.")]
)
def test_the_model_that_takes_over_gets_the_result_of_the_handoff(chat_with, agent, result):
    chat = chat_with(agent)
    tab = chat.tab().send(script(call("transfer", with_history=True), "Billing here."))

    assert tab.events[-1]["outcome"] == SUCCESS
    assert told(chat) == ([("transfer", {"with_history": True})], [result])
    assert [one[1:] for one in outcomes(tab.messages)] == [("succeeded", result)]
    assert texts(tab.messages)[-1] == "Billing here."
    check_thread(chat, tab)


def test_a_call_that_a_node_hands_to_the_parent_graph_gets_its_own_result(chat_with):
    tab = chat_with("to_parent_s_tools").tab().send(script(call("note", text="a")))

    assert outcomes(tab.messages) == [(note("a"), "succeeded", "noted a")]


@pytest.mark.parametrize("content", [HALF, [{"type": "text", "text": HALF, "index": 0}]])
def test_structured_output_that_was_cut_is_not_completed(chat_with, content):
    tab = chat_with("extracting").tab().send(script([chunk(content), ending("length")]))
    tab.send(script([note("whole"), ending("length")]))

    assert texts(tab.messages, "assistant") == ["None", "{'text': 'whole'}"]


@pytest.mark.parametrize("kind", ["thinking", "reasoning", "server_tool_use"])
def test_a_model_is_not_sent_the_block_in_which_a_reply_was_cut(kind):
    words, block = {"type": "text", "text": "Hm."}, {"type": kind}
    cut = {"response_metadata": {"stop_reason": "max_tokens"}}
    replies = [AIMessage([block], **cut), AIMessage([block, words, block], **cut)]

    sent = sendable([*replies, AIMessage([block])], {})

    assert [reply.content for reply in sent] == ["", [block, words], [block]]


def test_only_a_frontends_call_is_pending(chat_with):
    chat = chat_with("toolless")
    tab = chat.tab().send(script(call("note", text="a")), tools=PAINT)

    assert tab.events[-1]["outcome"] == SUCCESS
    assert texts(tab.send("next").messages)[-1] == "You said: next"


def test_a_direct_result_is_the_answer_unless_the_model_goes_on(chat_with):
    chat = chat_with("created")
    tab = chat.tab().send(script(call("quote")))
    (result,) = select(tab.events, "TOOL_CALL_RESULT")
    assert marks(result) == marks(tab.messages[-1]) == {"status": "succeeded", "phase": "final"}

    tab.send(script([call("quote"), call("note", text="a")]))
    assert [marks(e) for e in select(tab.events, "TOOL_CALL_RESULT")] == [
        {"status": "succeeded"}
    ] * 2
    check_thread(chat, tab)


def test_a_direct_result_is_no_answer_in_a_loop_that_goes_on(chat_with):
    chat = chat_with("looping")
    tab = chat.tab().send(script(call("quote")))

    assert [marks(m) for m in tab.messages[2:]] == [{"status": "succeeded"}, {"phase": "final"}]
    check_thread(chat, tab)


def test_a_result_that_only_reads_like_an_error_has_succeeded(chat_with):
    tab = chat_with("created").tab().send(script(call("note", text="Error: failed to pay")))

    assert outcomes(tab.messages)[0][1] == "succeeded"
