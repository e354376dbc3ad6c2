"""A tool that the provider runs shows as a call with its result, and stays the provider's."""

import json

import pytest
from langchain_core.messages import AIMessage

from runwire.engine.messages.provider_tools import ProviderCalls
from tests.engine.messages.vendors.mock import RICH
from tests.engine.messages.vendors.replies import FOUND, SIGNATURE, Call, OwnTool, Say
from tests.support.checks import check_agreement, check_thread
from tests.support.events import marks, roles, texts, tool_calls
from tests.support.script import chunk, gate, script

SEARCH = {"type": "server_tool_call", "id": "s1", "name": "web_search", "args": {"query": "tides"}}
RESULT = {"type": "server_tool_result", "tool_call_id": "s1", "status": "success", "output": "High"}
FRONTENDS = [
    {"name": name, "description": "The page's own.", "parameters": {"type": "object"}}
    for name in ("web_search", "code_interpreter")
]


def blocks(*content):
    return chunk(list(content), response_metadata={"output_version": "v1"})


def words(text):
    return blocks({"type": "text", "text": text})


@pytest.mark.parametrize("vendor", RICH)
def test_it_shows_with_its_result_and_is_no_call_of_the_graph_s(server, vendors, new_chat, vendor):
    vendors.expect([OwnTool("tides"), Say("High at noon.")], [Say("Any time.")])
    chat = new_chat(vendor, server)

    tab = chat.tab().send("When?", tools=FRONTENDS)

    _, caller, result, reply = tab.messages
    ((name, arguments),) = tool_calls([caller])
    assert name == ("code_interpreter" if vendor == "gemini" else "web_search")
    assert "tides" in arguments.values() and FOUND in result["content"]
    assert marks(caller["toolCalls"][0])["provider"] is True
    assert marks(result) == {"status": "succeeded", "provider": True}
    assert (reply["content"], marks(reply)) == ("High at noon.", {"phase": "final"})
    assert tab.events[-1]["outcome"] == {"type": "success"}
    assert SIGNATURE not in json.dumps(tab.messages)

    assert texts(tab.send("Thanks").messages)[-1] == "Any time."
    history = json.dumps(vendors.requests[-1])
    assert not any(f'"{kind}"' in history for kind in ("tool_result", "functionResponse"))
    assert "function_call_output" not in history
    check_agreement(chat, tab)


def test_it_stands_beside_the_graph_s_calls_and_goes_with_its_reply(server, vendors, new_chat):
    asking = [Say("Let me look."), OwnTool("a"), Call("call_1", "get_weather", {"city": "Oslo"})]
    vendors.expect(asking, [OwnTool("b", "srvtoolu_2"), Say("Sunny.")], [Say("Still sunny.")])
    chat = new_chat("anthropic", server)
    tab = chat.tab().send("Weather?")
    assert [name for name, _ in tool_calls(tab.messages)] == ["get_weather", *["web_search"] * 2]

    tab.set(tab.messages[:1]).send()

    assert tool_calls(tab.messages)[1:] == [("web_search", {"query": "a"})]
    assert texts(tab.messages)[-1] == "Still sunny."
    check_agreement(chat, tab)


def test_a_stop_keeps_it_out_of_the_model_s_history(chat):
    unfinished = blocks(SEARCH | {"id": "s2"})
    tab = chat.tab().start(script([blocks(SEARCH, RESULT), unfinished, words("High"), gate("mid")]))
    tab.until_text("High")
    late = chat.tab().attach()
    late.until_text("High")

    chat.apply("stop")

    assert tool_calls(tab.finish().messages) == [("web_search", {"query": "tides"})]
    check_thread(chat, tab, late)
    assert roles(chat.probe.inputs[-1]) == ["user", "assistant", "user"]
    assert tool_calls(chat.probe.inputs[-1]) == []


def test_a_result_that_comes_in_the_next_reply_takes_its_place(chat):
    lookup = {"index": 1, "id": "c1", "name": "lookup", "args": '{"key": "a"}'}
    first = [blocks(SEARCH), chunk(tool_call_chunks=[lookup])]

    tab = chat.tab().send(script(first, [blocks(RESULT), words("Noon.")]))

    results = {m["toolCallId"]: m["content"] for m in tab.messages if m["role"] == "tool"}
    assert results == {"s1": "High", "c1": "value of a"}
    check_thread(chat, tab)


def test_an_imported_transcript_does_not_make_it_the_model_s_call(chat, new_chat):
    earlier = chat.tab().send(script([blocks(SEARCH, RESULT), words("Noon.")])).messages
    other = new_chat("importer")

    other.tab().set(earlier).send("Thanks")

    assert roles(other.probe.inputs[-1]) == ["user", "assistant", "user"]


def test_a_whole_reply_gives_each_result_to_its_call():
    failed = RESULT | {"tool_call_id": "s2", "status": "error", "output": {"error_code": "busy"}}

    calls = ProviderCalls().add(AIMessage([SEARCH, SEARCH | {"id": "s2"}, failed, RESULT]))

    assert [(call.id, call.result, call.ok) for call in calls] == [
        ("s2", '{"error_code":"busy"}', False),
        ("s1", "High", True),
    ]
