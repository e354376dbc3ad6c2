"""What the stock chat makes of a turn, and that loading the thread gives the same."""

import json

import pytest

from tests.dialects.ai_sdk.conftest import outline
from tests.support.script import SECRET, call, chunk, echo, fail, gate, script, thought

HELD = script(["One two", gate("mid"), " three."])
USAGE = chunk(usage_metadata={"input_tokens": 3, "output_tokens": 2, "total_tokens": 5})


def types(message):
    return [part["type"] for part in message["parts"]]


def test_a_turn_is_one_message_with_a_step_for_each_model_call(open_page, chat):
    preamble = chunk([{"type": "text", "text": "Let me look.", "index": 1}])
    first = [thought("Hm."), preamble, call("lookup", midway="half", key="abcdefghij"), USAGE]
    page = open_page(chat).start(script(first, ["Found.", USAGE]))
    page.until(lambda _: page.answer["parts"][-1].get("input", {}).get("key", "").startswith("a"))
    assert page.part("tool-lookup")["state"] == "input-streaming"
    chat.probe.open("half")

    page.rests()

    assert types(page.answer) == [
        *("data-state", "step-start", "reasoning", "text", "tool-lookup"),
        *("step-start", "text"),
    ]
    looked = page.part("tool-lookup")
    assert (looked["input"], looked["output"]) == ({"key": "abcdefghij"}, "value of abcdefghij")
    assert page.answer["metadata"]["usage"]["totalTokens"] == 10
    assert page.now["finishes"] == ["stop"]
    page.send("Hello").check_loads_the_same()
    assert len(chat.runs()) == 2


def test_sources_files_artifacts_and_progress_are_parts(open_page, featuring):
    chat = featuring("rich")
    chat.probe.open()
    picture = chunk([{"type": "image", "base64": "aGk=", "mime_type": "image/png", "index": 1}])
    calls = [call("search", query="tides"), call("list_orders", gate="any"), call("snap")]
    said = script(calls, ["See https://example.org/tides", picture])

    page = open_page(chat).send(said)

    assert page.part("tool-search")["output"][0]["title"] == "Tides"
    assert page.part("tool-snap")["output"][1]["url"] == "data:image/png;base64,aGk="
    assert page.part("tool-list_orders")["title"] == "Listing your orders"
    assert page.part("source-url")["url"] == "https://example.org/tides"
    assert page.part("file")["url"] == "data:image/png;base64,aGk="
    table = page.part("data-artifact")["data"]
    assert (table["kind"], table["status"], table["data"]["rows"]) == ("table", "ready", [["A1"]])
    [progress] = [one["data"] for one in page.now["data"] if one["type"] == "data-progress"]
    assert progress["message"] == "Reading"
    page.check_loads_the_same()


def test_state_is_a_part_and_custom_events_are_transient(open_page, featuring):
    page = open_page(featuring("emitting")).send("Go")

    assert page.part("data-state")["data"]["count"] == 2
    given = {one["type"]: one["data"] for one in page.now["data"] if one.get("transient")}
    assert (given["data-custom"], given["data-tick"]) == ({"done": 1}, [1])
    assert "data-tick" not in types(page.answer)


@pytest.mark.parametrize("agent", ["rich", "holding"])
def test_what_a_sub_agent_says_is_reasoning_and_its_calls_are_tools(open_page, featuring, agent):
    job = script(call("lookup", key="a"), "Aside.")
    page = open_page(featuring(agent)).send(script(call("delegate", job=job), "The answer."))

    assert outline(page.answer) == [
        *("tool-delegate output-available", "tool-lookup output-available"),
        *("reasoning done", "The answer."),
    ]
    assert page.part("reasoning")["providerMetadata"]["runwire"]["aside"]
    lanes = [one["data"]["status"] for one in page.now["data"] if one["type"] == "data-lane"]
    assert lanes == ["started", "finished"]
    page.check_loads_the_same()


def test_a_failure_is_an_error_and_regenerate_goes_on_from_its_step(open_page, chat):
    page = open_page(chat).start(script(call("lookup", key="a"), ["So", fail()])).ends()

    assert page.error.startswith("The agent failed")
    assert SECRET not in json.dumps(page.messages[1:])
    assert page.answer["metadata"]["error"]["code"] == "agent_error"
    page.check_loads_the_same()

    page.do("regenerate").ends()
    assert [run["kind"] for run in chat.runs()] == ["turn", "retry"]
    assert len(chat.probe.tools) == 1
    assert outline(page.answer) == ["tool-lookup output-available", "So"]
    again = page.post(page.now["posts"][-1]).text
    assert "reset-step" not in again, "The failed text is not sent only to be taken back."


def test_a_users_files_reach_the_model_and_are_loaded_again(open_page, chat):
    url = "data:application/pdf;base64," + "aGkh" * 20_000
    file = {"type": "file", "mediaType": "application/pdf", "filename": "a.pdf", "url": url}

    page = open_page(chat).send("Read it", files=[file], metadata={"from": "test"})

    block = chat.probe.inputs[0][0]["blocks"][0]
    assert (block["type"], block["base64"]) == ("file", url.partition(",")[2])
    page.send("And?").check_loads_the_same()


@pytest.mark.parametrize(
    ("agent", "said", "left"),
    [
        ("guarded", "It is forbidden.", "I cannot say that."),
        ("guarded", "It is classified.", "It is [REDACTED]."),
    ],
)
def test_withdrawn_text_leaves_the_page(open_page, featuring, agent, said, left):
    chat = featuring(agent)
    page = open_page(chat).start(script(call("lookup", key="a"), [said, gate("end")]))
    page.shows("tool-lookup output-available", said)
    chat.probe.open("end")

    assert outline(page.rests().answer) == ["tool-lookup output-available", left]
    page.check_loads_the_same()


def test_a_client_that_cannot_take_text_back_is_told_that_it_is_stale(open_page, featuring):
    chat = featuring("guarded")
    page = open_page(chat, headers={"AI-SDK-Version": "6"})
    page.start(script(["It is forbidden.", gate("end")])).shows("It is forbidden.")
    chat.probe.open("end")

    assert page.rests().answer["metadata"]["stale"]
    assert outline(page.load().answer) == ["I cannot say that."]


def test_a_failed_attempt_is_taken_back(open_page, featuring):
    page = open_page(featuring("retrying")).send("Hello")

    assert outline(page.answer) == [echo("Hello")]
    page.check_loads_the_same()


@pytest.mark.thorough
def test_a_takeover_leaves_the_text_once(open_page, new_chat, serve):
    api, worker = serve(role="api"), serve(role="worker")
    chat = new_chat(server=api)
    page = open_page(chat).start(script(call("lookup", key="a"), ["One", gate("mid"), " two."]))
    page.shows("tool-lookup output-available", "One")

    worker.kill()
    serve(role="worker")
    chat.probe.open()

    assert outline(page.rests().answer) == ["tool-lookup output-available", "One two."]
    page.check_loads_the_same()


@pytest.mark.parametrize("ends", ["before the load", "between", "after the resume"])
def test_a_reload_has_the_text_once_whenever_the_run_ends(open_page, chat, ends):
    def end_at(moment):
        if moment == ends:
            chat.probe.open("mid")
            chat.settled()

    first = open_page(chat).send("Hello").start(HELD).shows("One two")
    first.do("stop").rests()  # The SDK's own only disconnects.
    page = open_page(chat)
    end_at("before the load")
    page.load()
    end_at("between")
    page.do("resumeStream")
    if ends == "after the resume":
        page.shows("One two")
    end_at("after the resume")

    assert page.rests().outlines == [["Hello"], [echo("Hello")], [HELD], ["One two three."]]
    assert page.answer["id"] == first.answer["id"]
    assert page.get("stream").status_code == 204
    page.check_loads_the_same()


def test_a_load_has_the_answer_so_far_and_no_other_reader_takes_its_end(open_page, sign_in):
    chat = sign_in().chat("chat")
    open_page(chat).start(HELD).shows("One two").do("stop")
    watched = sign_in(roles=["support"]).chat("chat", chat.id)
    pages = [open_page(one).load() for one in (chat, chat, watched)]
    assert [page.outlines[1:] for page in pages] == [[["One two"]]] * 3
    assert pages[0].answer["metadata"]["stale"]

    chat.probe.open("mid")
    chat.settled()

    assert pages[0].get("stream").status_code == 204
    for page in pages:
        assert open_page(chat).reload().rests().now["finishes"] == []
        assert page.do("resumeStream").rests().outlines[1:] == [["One two three."]]
        assert not page.answer["metadata"]["stale"]


def test_a_resume_after_another_turn_is_stale(open_page, chat):
    page = open_page(chat).send("One").load()
    chat.say("Two")

    assert page.do("resumeStream").rests().answer["metadata"]["stale"]


def test_an_unknown_thread_is_empty_and_has_no_stream(open_page, chat):
    page = open_page(chat).reload().rests()

    assert page.messages == []
    assert page.stop() == {"stopped": False}


def test_stop_ends_the_run_and_the_page_does_not_send_again(open_page, chat):
    page = open_page(chat).start(script(call("lookup", key="a", gate="never")))
    chat.probe.reached("never")

    assert page.stop() == {"stopped": True}

    assert outline(page.rests().answer) == ["tool-lookup output-error"]
    assert [run["status"] for run in chat.runs()] == ["cancelled"]
    assert len(page.now["posts"]) == 1
    page.check_loads_the_same()


def test_a_stop_that_overtakes_its_message_keeps_it_from_running(open_page, chat):
    page = open_page(chat)
    page.stop(message="m1")

    page.do("sendMessage", {"id": "m1", "parts": [{"type": "text", "text": "Stopped"}]}).rests()
    page.send("Hello")

    assert [[one["content"] for one in seen] for seen in chat.probe.inputs] == [["Hello"]]


def test_a_steer_from_elsewhere_makes_the_page_stale(open_page, chat):
    page = open_page(chat).start(script(call("lookup", key="a", gate="mid")))
    chat.probe.reached("mid")
    chat.offer("steer", message={"id": "s1", "content": "Also this"})
    chat.probe.open("mid")

    assert page.rests().answer["metadata"]["stale"]
    assert outline(page.answer) == ["tool-lookup output-available", echo("Also this")]
    assert page.load().outlines[2:] == [["Also this"], [echo("Also this")]]
