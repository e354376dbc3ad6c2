"""The same turn gives the same events, whichever vendor's package and wire format it came by."""

import json
from itertools import groupby

import pytest

from tests.engine.messages.vendors.mock import EVERY, RICH
from tests.engine.messages.vendors.replies import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    SIGNATURE,
    Call,
    Error,
    Refuse,
    Say,
    Source,
    Think,
    Unknown,
)
from tests.support.checks import check_agreement
from tests.support.events import marks, outcome, select, texts, tool_calls
from tests.support.script import SECRET

TODAY = Source("https://weather.example/today", "Today", "Clear skies all day.")
ALMANAC = Source("https://almanac.example/may", "May", "May is mild.")
REFUSED = ("TEXT_MESSAGE_END", {"cut": "refusal"})
OSLO = Call("call_1", "get_weather", {"city": "Oslo"})
KOBE = Call("call_2", "get_weather", {"city": 'Kōbe "神戸" 🌸'})


def text(words, phase="final", **more):
    return [
        ("TEXT_MESSAGE_START",),
        ("TEXT_MESSAGE_CONTENT", words),
        ("TEXT_MESSAGE_END", {"phase": phase, **more}),
    ]


def thought(words):
    return [
        ("REASONING_START",),
        ("REASONING_MESSAGE_START",),
        ("REASONING_MESSAGE_CONTENT", words),
        ("REASONING_MESSAGE_END",),
        ("REASONING_END",),
    ]


def called(call):
    return [
        ("TOOL_CALL_START", call.name, {"label": "Get weather"}),
        ("TOOL_CALL_ARGS", call.arguments),
        ("TOOL_CALL_END",),
        (
            "TOOL_CALL_RESULT",
            f"Sunny in {call.arguments['city']}, says {TODAY.url}",
            {"status": "succeeded"},
        ),
    ]


def cited(words, start, source, **more):
    span = {"start": start, "end": start + len(words), "text": words}
    return span | {"url": source.url, "title": source.title, **more}


# Each turn: the vendors that can take it, the model's replies, and each message's or call's events.
TURNS = {
    "text": (EVERY, [[Say("Grüß dich 👋,\nworld.")]], [text("Grüß dich 👋,\nworld.")]),
    "reasoning": (
        RICH,
        [[Think("Two and two."), Say("Four.")]],
        [thought("Two and two."), text("Four.")],
    ),
    "parallel calls in fragments": (
        EVERY,
        [[Say("Let me look."), OSLO, KOBE], [Say("Sunny.")]],
        [text("Let me look.", "preamble"), called(OSLO), called(KOBE), text("Sunny.")],
    ),
    "a call with no words": (EVERY, [[OSLO], [Say("Sunny.")]], [called(OSLO), text("Sunny.")]),
    "citations": (
        RICH,
        [
            [OSLO],
            [Say("It is sunny", TODAY), Say(" 🌞 in Tromsø, "), Say("as ever", ALMANAC), Say(".")],
        ],
        [
            called(OSLO),
            text(
                "It is sunny 🌞 in Tromsø, as ever.",
                citations=[
                    cited("It is sunny", 0, TODAY, toolCallId=OSLO.id),
                    cited("as ever", 26, ALMANAC),
                ],
            ),
        ],
    ),
    "a citation after reasoning and other blocks": (
        RICH,
        [[Think("Hm."), Say("Well: "), Unknown(), Say("it is "), Say("mild", ALMANAC)]],
        [thought("Hm."), text("Well: it is mild", citations=[cited("mild", 12, ALMANAC)])],
    ),
    "a refusal": (
        ["responses"],
        [[Refuse("I cannot help.")]],
        [[*text("I cannot help.")[:2], REFUSED]],
    ),
    "a refusal whose words LangChain drops": (
        ["completions"],
        [[Refuse("I cannot help.")]],
        [[("TEXT_MESSAGE_START",), REFUSED]],
    ),
    "unknown blocks": (
        EVERY,
        [[Unknown(), Say("Before"), Unknown(), Say(" and after.")]],
        [text("Before and after.")],
    ),
}


def strands(events):
    """The events of each message and call, less what may differ: ids, and where deltas are cut."""
    found = {}
    for event in events:
        if key := event.get("toolCallId") or event.get("messageId"):
            found.setdefault(key, []).append(event)
    return [
        [_essence(kind, list(alike)) for kind, alike in groupby(strand, lambda e: e["type"])]
        for strand in found.values()
    ]


def _essence(kind, events):
    if "delta" in events[0]:
        joined = "".join(event["delta"] for event in events)
        return kind, json.loads(joined) if kind == "TOOL_CALL_ARGS" else joined
    (event,) = events
    for citation in marks(event).get("citations", ()):
        citation.pop("citedText", None)
        citation.pop("cursor", None)
    return kind, *filter(None, [event.get("toolCallName"), event.get("content"), marks(event)])


@pytest.mark.parametrize(
    ("turn", "vendor"), [(turn, vendor) for turn, (able, *_) in TURNS.items() for vendor in able]
)
def test_a_turn_gives_the_same_events_on_every_vendor(server, vendors, new_chat, turn, vendor):
    _, replies, expected = TURNS[turn]
    vendors.expect(*replies)
    chat = new_chat(vendor, server)

    tab = chat.tab().send("What is the weather?")

    assert outcome(tab.events) == "success"
    assert strands(tab.events) == expected
    (usage,) = tab.events[-1]["usage"]
    assert usage.pop("provider") and usage.pop("model").endswith("-mock")
    assert usage == {
        "inputTokens": len(replies) * INPUT_TOKENS,
        "cachedInputTokens": len(replies) * CACHED_TOKENS,
        "outputTokens": len(replies) * OUTPUT_TOKENS,
        "totalTokens": len(replies) * (INPUT_TOKENS + OUTPUT_TOKENS),
    }
    check_agreement(chat, tab)


@pytest.mark.parametrize("vendor", RICH)
def test_a_citation_points_at_the_result_and_quotes_only_its_source(
    server, vendors, new_chat, vendor
):
    vendors.expect([OSLO], [Say("Sunny.", TODAY)])
    chat = new_chat(vendor, server)

    frames = chat.say("What is the weather?")

    (citation,) = marks(chat.view()["messages"][-1])["citations"]
    (result,) = [frame for frame in frames if frame.event["type"] == "TOOL_CALL_RESULT"]
    assert citation["cursor"] == result.cursor
    assert citation.get("citedText") == (TODAY.quote if vendor == "anthropic" else None)


def _objects(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _objects(item)


SIGNED = {
    "responses": {
        "type": "reasoning",
        "summary": [{"type": "summary_text", "text": "I need the tool."}],
        "encrypted_content": SIGNATURE,
    },
    "anthropic": {"type": "thinking", "thinking": "I need the tool.", "signature": SIGNATURE},
    "gemini": {
        "functionCall": {"name": OSLO.name, "args": OSLO.arguments},
        "thoughtSignature": SIGNATURE,
    },
}


@pytest.mark.parametrize("vendor", RICH)
def test_signed_reasoning_shows_once_and_goes_back_unchanged(server, vendors, new_chat, vendor):
    vendors.expect([Think("I need the tool."), OSLO], [Say("Sunny.")], [Say("Any time.")])

    # The second turn posts the client's whole history, with its reasoning as plain text.
    tab = new_chat(vendor, server).tab().send("What is the weather?").send("Thanks")

    assert texts(tab.messages, "reasoning") == ["I need the tool."]
    assert SIGNATURE not in json.dumps(tab.messages)
    assert len(vendors.requests) == 3
    for request in vendors.requests[1:]:
        (block,) = [each for each in _objects(request) if SIGNATURE in each.values()]
        block.pop("id", None)
        assert block == SIGNED[vendor]


def failure(status, **fields):
    return Error(status, {"message": f"Not for {SECRET}.", **fields})


@pytest.mark.parametrize(
    ("vendor", "error", "code"),
    [
        *((vendor, failure(429), "model_rate_limit") for vendor in EVERY),
        ("completions", failure(429, code="insufficient_quota"), "model_quota"),
        ("completions", failure(400, code="context_length_exceeded"), "model_context_too_long"),
        ("anthropic", failure(400, message="prompt is too long"), "model_context_too_long"),
        ("completions", failure(400, code="content_filter"), "model_content_refused"),
        ("responses", failure(401), "model_credentials"),
        ("gemini", failure(400, details=[{"reason": "API_KEY_INVALID"}]), "model_credentials"),
        ("anthropic", failure(529, type="overloaded_error"), "model_unavailable"),
        ("anthropic", failure(404), "agent_error"),
    ],
)
def test_a_provider_s_error_has_a_code_and_none_of_its_words(
    server, vendors, new_chat, vendor, error, code
):
    vendors.expect(error, [Say("Now.")])
    chat = new_chat(vendor, server)

    last = chat.say("Hello")[-1].event

    assert last["code"] == chat.runs()[-1]["error"]["code"] == code
    assert not any(SECRET.encode() in frame.raw for frame in chat.log())
    assert chat.say("Again")[-1].event["type"] == "RUN_FINISHED"


def test_an_emoji_whose_halves_come_in_two_chunks_is_whole(server, vendors, new_chat):
    # The mock cuts after five characters, and a call's JSON opens with ten.
    halves, whole = "1234\ud83d\ude00", "1234\N{GRINNING FACE}"
    call = Call("call_1", "get_weather", {"city": halves})
    vendors.expect([Think(halves), Say(halves), call], [Say("Half \ud83d")], [Say("Fine.")])
    chat = new_chat("anthropic", server)

    tab = chat.tab().send("Smile")

    assert texts(tab.messages, "reasoning") == [whole]
    assert texts(tab.messages, "assistant") == [whole, "Half \N{REPLACEMENT CHARACTER}"]
    assert tool_calls(tab.messages) == [("get_weather", {"city": whole})]
    assert not select(tab.events, "MESSAGES_SNAPSHOT")
    assert texts(tab.send("More").messages)[-1] == "Fine."
    assert vendors.requests[-1]["messages"][1]["content"][1]["text"] == whole
    check_agreement(chat, tab)
