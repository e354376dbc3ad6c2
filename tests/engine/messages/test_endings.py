"""Each vendor's own package tells of a cut, and takes back a history that has been made sound."""

import json

import pytest
from langchain_core.messages import AIMessage

from runwire.engine.messages.broken import RESULTS
from runwire.engine.messages.endings import cut_reason
from tests.engine.messages.vendors.mock import ROUTES, Vendors
from tests.engine.messages.vendors.replies import Call, Say
from tests.support.checks import check_agreement
from tests.support.events import marks, texts

EVERY = ("completions", "responses", "anthropic", "gemini")
OSLO = Call("call_1", "get_weather", {"city": "Oslo"})
AT_THE_LIMIT = {
    '"finish_reason": "stop"': '"finish_reason": "length"',
    '"finish_reason": "tool_calls"': '"finish_reason": "length"',
    '"stop_reason": "end_turn"': '"stop_reason": "max_tokens"',
    '"stop_reason": "tool_use"': '"stop_reason": "max_tokens"',
    '"finishReason": "STOP"': '"finishReason": "MAX_TOKENS"',
    '"response.completed"': '"response.incomplete"',
    '"status": "completed", "output"': (
        '"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}, "output"'
    ),
}


class Cut(list):
    """A reply that ends at the token limit."""


def cutting(route):
    def events(reply, request):
        for event in route(reply, request):
            text = json.dumps(event)
            for usual, cut in AT_THE_LIMIT.items() if isinstance(reply, Cut) else ():
                text = text.replace(usual, cut)
            yield json.loads(text)

    return events


@pytest.fixture(scope="module")
def vendors():
    with Vendors() as vendors, pytest.MonkeyPatch.context() as patch:
        patch.setenv("VENDORS_URL", vendors.url)
        for path, route in ROUTES.items():
            patch.setitem(ROUTES, path, cutting(route))
        yield vendors


@pytest.fixture(scope="module")
def server(vendors, shared_server):
    targets = [f"{name}=tests.engine.messages.vendors.graphs:{name}" for name in EVERY]
    with shared_server(targets, "endings") as server:
        yield server


@pytest.mark.parametrize("vendor", EVERY)
def test_text_at_the_limit_is_cut(vendors, server, new_chat, vendor):
    vendors.expect(Cut([Say("It was a dark and")]))
    chat = new_chat(vendor, server)
    tab = chat.tab().send("A story?")

    assert marks(tab.messages[-1]) == {"cut": "length"}
    check_agreement(chat, tab)


@pytest.mark.parametrize("vendor", EVERY[:3])
def test_a_cut_call_goes_back_empty_with_its_failure(
    vendors, server, new_chat, vendor, monkeypatch
):
    half = property(lambda call: json.dumps(call.arguments).removesuffix('e"}'))
    monkeypatch.setattr(Call, "json", half)
    vendors.expect(
        Cut([OSLO, Call("call_2", "get_weather", {"city": "Kobe"})]), [Say("Sunny in Oslo.")]
    )
    tab = new_chat(vendor, server).tab().send("Weather?")

    failure, success = sorted(texts(tab.messages, "tool"), reverse=True)
    assert failure == RESULTS["length"] and success.startswith("Sunny in Oslo")
    sent = json.dumps(vendors.requests[1])
    assert sent.count("call_1") == sent.count("call_2") == 2
    assert failure in sent and "Kob" not in sent and "runwire" not in sent


@pytest.mark.parametrize("vendor", EVERY)
def test_calls_with_one_id_go_back_with_one_each(vendors, server, new_chat, vendor):
    vendors.expect([OSLO, Call("call_1", "get_weather", {"city": "Kobe"})], [Say("Sunny.")])
    tab = new_chat(vendor, server).tab().send("Weather?")

    results = {m["toolCallId"]: m["content"] for m in tab.messages if m["role"] == "tool"}
    sent = json.dumps(vendors.requests[1])
    for call, city in zip(tab.messages[1]["toolCalls"], ("Oslo", "Kobe"), strict=True):
        assert city in call["function"]["arguments"] and city in results[call["id"]]
        assert vendor == "gemini" or sent.count(f'"{call["id"]}"') == 2  # Gemini is sent no ids.


@pytest.mark.parametrize(
    ("metadata", "reason"),
    [
        ({"finish_reason": "length"}, "length"),
        ({"finish_reason": "lengthlength"}, "length"),
        ({"finish_reason": "content_filter"}, "content_filter"),
        ({"finish_reason": "stop", "normalized_finish_reason": "refusal"}, "refusal"),
        ({"incomplete_details": {"reason": "max_output_tokens"}}, "length"),
        ({"stop_reason": "max_tokens"}, "length"),
        ({"stop_reason": "model_context_window_exceeded"}, "length"),
        ({"stop_reason": "refusal"}, "refusal"),
        ({"finish_reason": "MAX_TOKENS"}, "length"),
        ({"finish_reason": "RECITATION"}, "content_filter"),
        ({"finish_reason": "MALFORMED_FUNCTION_CALL"}, "error"),
        ({"prompt_feedback": {"block_reason": "SAFETY"}}, "content_filter"),
        ({"stopReason": "max_tokens"}, "length"),
        ({"stopReason": "guardrail_intervened"}, "content_filter"),
        ({"stopReason": "content_filtered"}, "content_filter"),
        ({"done_reason": "length"}, "length"),
        ({"finish_reason": "STOP", "prompt_feedback": {"block_reason": 0}}, None),
        ({"finish_reason": "tool_calls", "incomplete_details": None}, None),
        ({"stop_reason": "end_turn"}, None),
    ],
)
def test_each_providers_spelling_is_read(metadata, reason):
    assert cut_reason(AIMessage("", response_metadata=metadata)) == reason
