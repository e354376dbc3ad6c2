"""Large attachments and results are stored apart. Stock clients and the graph do not notice."""

import base64
import json
from pathlib import Path

import pytest

from runwire_protocol.values import MAX_VALUE_BYTES, clip
from tests.support.checks import check_agreement, check_problem, check_thread
from tests.support.events import kinds, marks, select
from tests.support.files import addresses, addresses_of, attachment, fetch, noise, with_files
from tests.support.judge import user
from tests.support.postgres import execute
from tests.support.script import call, chunk, fail, gate, script
from tests.support.storage import age_and_prune, measure
from tests.support.terminal import piped
from tests.support.thorough import thorough

GRAPHS = Path(__file__).with_name("file_graphs.py")
DATA = noise(300_000)
PICTURE = attachment(DATA, name="a.png")
ROWS = ("events", "messages", "runs", "commands")


@pytest.fixture(scope="module")
def server(shared_server):
    targets = [f"{name}={GRAPHS}:{name}" for name in ("chat", "nested", "guarded", "painter")]
    with shared_server(targets, "files") as server:
        yield server


@pytest.fixture
def open_chat(new_chat, server):
    return lambda agent="chat": new_chat(agent, server)


@pytest.fixture
def chat(open_chat):
    return open_chat()


def text_of_size(size, end=""):
    return "é✓abcdefgh" * (size // 10) + end


def stored(chat, *tables):
    return sum(measure(chat.server.database, chat.id, table) for table in tables)


def last_input(chat):
    return chat.probe.values("input")[-1]


def data_given_to_the_model(chat):
    blocks = [block for message in last_input(chat) for block in message["blocks"]]
    return [base64.b64decode(block["base64"]) for block in blocks if "base64" in block]


def events_of(frames):
    return [frame.event for frame in frames]


def test_an_attachment_is_in_no_event_or_view_and_reaches_all_as_it_came(chat):
    message = with_files(script(call("screenshot", size=100_000)), PICTURE)

    live = events_of(chat.say(message))

    assert live[0]["input"]["messages"] == [message]
    [result] = select(live, "TOOL_CALL_RESULT")
    assert result["content"] == [attachment(noise(100_000))]
    assert data_given_to_the_model(chat) == [DATA, noise(100_000)]
    assert stored(chat, *ROWS) < 15_000
    assert [fetch(chat, one).content for one in addresses_of(chat)] == [DATA, noise(100_000)]
    check_thread(chat)


def test_every_route_inlines_unless_it_is_asked_for_addresses(chat):
    chat.say(with_files("look", PICTURE))
    run_id, http = chat.runs()[0]["id"], chat.server.http
    [address] = addresses_of(chat)
    paths = ["", "/messages", "/branches/1", "/log", f"/runs/{run_id}/events", "/events"]

    def answers(files):
        query = {"files": files, "follow": False, "wait": 0}
        for path in paths:
            yield http.get(chat.path + path, params=query).text
        for cursor in (None, 0):
            yield http.post("/events", params=query, json={"threads": {chat.id: cursor}}).text

    inspected = [http.get(f"/copilotkit{chat.path}/events").text]
    for text in [*answers("inline"), *inspected]:
        assert PICTURE["source"]["value"] in text and address not in text
    for text in answers("address"):
        assert address in text and len(text) < 10_000


def test_a_file_past_the_frame_limit_has_an_address_and_a_stock_client_gets_the_text(chat):
    data = noise(MAX_VALUE_BYTES * 3 // 4 + 3)
    message = with_files("look", attachment(data))
    body = chat.body(message)

    [shown] = chat.post(body).finish()[0].event["input"]["messages"]

    assert chat.request(body, {"Prefer": "respond-async"}).status_code == 202
    assert (shown["content"], marks(shown)) == ("look", {"truncated": True})
    assert fetch(chat, *addresses_of(chat)).content == data
    for first in (message, shown):
        history = [first, *chat.view()["messages"][1:]]
        answer = chat.post(chat.body(*history, "more")).finish()
        assert "MESSAGES_SNAPSHOT" not in kinds(events_of(answer))
    assert [run["kind"] for run in chat.runs()] == ["turn"] * 3


@pytest.mark.parametrize("size", [100_000, thorough(3_000_000)])
def test_a_turn_after_many_files_logs_what_a_turn_after_one_does(chat, size):
    def bytes_of_a_turn():
        before = stored(chat, *ROWS, "files")
        chat.say("one line")
        return stored(chat, *ROWS, "files") - before

    chat.say(with_files("look", attachment(noise(size))))
    after_one = bytes_of_a_turn()
    for seed in range(1, 4):
        chat.say(with_files("look", attachment(noise(size, seed))))

    assert bytes_of_a_turn() < after_one * 1.25 < 10_000


def test_attachments_that_pass_a_frame_together_split_no_event(chat):
    parts = [attachment(noise(2_500_000, seed)) for seed in range(3)]

    frames = chat.post(chat.body(*(with_files("look", part) for part in parts))).finish()

    *whole, last = frames[0].event["input"]["messages"]
    assert ([m["content"][1] for m in whole], last["content"]) == (parts[:2], "look")
    assert [frame.cursor for frame in frames] == list(range(1, len(frames) + 1))
    assert chat.get("/log")["log"][0]["event"] == frames[0].event
    assert len(chat.tab().replay(frames).messages) == len(chat.tab().load().messages) == 4


@pytest.mark.thorough
def test_results_that_pass_a_frame_together_come_again_from_their_snapshot(chat):
    chat.say(script([call("read", size=2_500_000)] * 3, "Done."))
    chat.say(last := user("more"))
    after = chat.get(files="address")["cursor"]
    chat.apply("rewind", messageId=last["id"])
    expected = chat.settled()["messages"]

    frames = chat.feed(after=after, follow=False).finish()
    cut = kinds(events_of(frames)).index("TOOL_CALL_RESULT") + 1
    rest = chat.feed(after=max(frame.cursor or 0 for frame in frames[:cut]), follow=False).finish()

    assert (frames[cut - 1].cursor, rest[0].event["type"]) == (None, "MESSAGES_SNAPSHOT")
    shown = chat.tab().replay([*frames[:cut], *rest]).messages
    assert [m.get("content") for m in shown] == [m.get("content") for m in expected]


@pytest.mark.parametrize("size", [100_000, thorough(9_000_000)])
def test_a_large_result_is_fetched_whole_and_a_stock_client_stays_in_step(chat, size):
    text, tab = text_of_size(size), chat.tab()

    tab.send(script(call("read", size=size)))

    assert (tab.messages[2]["content"], marks(tab.messages[2])) == (
        clip(text),
        {"status": "succeeded"},
    )
    assert last_input(chat)[-1]["content"] == text
    start, _ = chat.get(files="address")["messages"][2]["content"]
    assert start["text"] == f"{text[:2000]}… [{size - 2000} more characters]"
    assert fetch(chat, *addresses_of(chat)).text == text
    assert stored(chat, *ROWS) < 20_000
    assert "MESSAGES_SNAPSHOT" not in kinds(tab.send("more").events)
    check_agreement(chat, tab)


def test_a_frontends_large_result_reaches_the_graph_as_text(chat):
    tools = [{"name": "page", "description": "", "parameters": {}}]
    chat.post(chat.body(script(call("page")), tools=tools)).finish()
    [made] = chat.view()["messages"][1]["toolCalls"]
    result = {"id": "r", "role": "tool", "toolCallId": made["id"], "content": text_of_size(10**5)}

    frames = chat.post(chat.body(result, tools=tools), catch_up=False).finish()

    assert frames[0].event["input"]["messages"] == [result]
    assert last_input(chat)[-1]["content"] == result["content"]
    assert len(addresses_of(chat)) == 1


def test_a_link_deep_in_a_large_result_is_cited_also_in_the_next_turn(chat):
    link = "https://example.com/deep"
    chat.say(script(call("read", size=100_000, end=f" {link}"), f"See {link}"))
    chat.say(script(f"Again {link}"))

    messages = chat.view()["messages"]
    for reply in (messages[3], messages[5]):
        assert marks(reply)["citations"][0]["toolCallId"] == messages[2]["toolCallId"]


def test_a_models_attachment_is_stored_apart_too(chat):
    image = {"type": "image", "base64": base64.b64encode(DATA).decode(), "mime_type": "image/png"}

    live = events_of(chat.say(script(chunk([image]))))

    assert select(live, "ACTIVITY_SNAPSHOT")[0]["content"]["data"] == attachment(DATA)
    part = chat.get(files="address")["messages"][1]["content"]["data"]
    assert fetch(chat, part["source"]["value"]).content == DATA


@pytest.mark.parametrize("kind", ["steer", "follow_up"])
def test_a_message_waits_by_address_and_enters_whole(chat, kind):
    chat.submit(script([gate("first"), call("lookup", key="a")]))
    chat.probe.reached("first")
    content = with_files("and this", PICTURE)["content"]
    command = chat.offer(kind, message={"id": "m", "content": content})

    assert chat.view()["waiting"] == [{"id": "m", "content": content, "mode": kind}]
    assert fetch(chat, *addresses(chat.get(files="address")["waiting"])).content == DATA
    chat.probe.open()
    chat.settled()

    assert chat.socket.final(command)["status"] == "applied"
    assert chat.socket.do(command)["status"] == "applied", "The same command is known again."
    assert data_given_to_the_model(chat) == [DATA]
    assert stored(chat, *ROWS) < 20_000
    check_thread(chat)


def test_a_stop_carries_whole_results_into_the_history(open_chat):
    chat = open_chat("nested")
    chat.submit(script([call("read", size=10**5), call("screenshot", size=10**5)], gate("then")))
    chat.probe.reached("then")
    chat.apply("stop")

    chat.say("go on")

    assert text_of_size(10**5) in [message["content"] for message in last_input(chat)]
    assert data_given_to_the_model(chat) == [noise(10**5)]


def test_a_rewind_and_an_edit_keep_the_attachment_and_store_no_more_of_it(chat):
    chat.say(message := with_files("look", PICTURE))
    before = stored(chat, "pieces")

    chat.apply("rewind", messageId=message["id"])
    chat.settled()
    assert data_given_to_the_model(chat) == [DATA]
    _, by_address = chat.get(files="address")["messages"][0]["content"]
    edit = [{"type": "text", "text": "look again"}, by_address]
    chat.apply("rewind", messageId=message["id"], content=edit)

    assert chat.settled()["messages"][0]["content"] == [edit[0], PICTURE]
    assert data_given_to_the_model(chat) == [DATA]
    assert stored(chat, "pieces") - before < len(DATA) // 4


def test_a_regeneration_and_a_retry_give_the_model_the_same_files(chat):
    chat.say(with_files(script(call("read", size=10**5), "Done."), PICTURE))
    given = last_input(chat)
    chat.post(chat.body(chat.view()["messages"][0])).finish()
    assert (chat.runs()[-1]["kind"], last_input(chat)) == ("regenerate", given)
    assert data_given_to_the_model(chat) == [DATA]

    chat.say(with_files(script(fail()), attachment(noise(70_000))))
    before = chat.probe.values("input")
    chat.apply("retry")
    chat.settled()

    assert chat.probe.values("input")[len(before)] == before[3]


def test_an_address_reaches_nothing_in_another_thread_and_text_is_only_text(chat, open_chat):
    chat.say(with_files("look", PICTURE))
    _, part = chat.get(files="address")["messages"][0]["content"]
    other, lookalike = open_chat(), json.dumps([part], separators=(",", ":"))

    refused = other.request(other.body(with_files("mine", part)))
    other.say(lookalike)
    chat.say(lookalike)

    assert check_problem(refused, 422)["code"] == "file_not_found"
    check_problem(fetch(other, part["source"]["value"]), 404)
    assert chat.view()["messages"][2]["content"] == lookalike


def test_base64_with_line_breaks_stays_in_its_message(chat):
    part = {
        "type": "image",
        "source": PICTURE["source"] | {"value": base64.encodebytes(DATA).decode()},
    }

    chat.say(message := with_files("look", part))

    assert chat.get(files="address")["messages"][0] == message


def test_what_a_guardrail_takes_back_cannot_be_fetched(open_chat):
    chat = open_chat("guarded")
    first = with_files(script(call("read", size=100_000, end="hunter2")), PICTURE)
    chat.say(first)
    picture, result = addresses_of(chat)
    assert fetch(chat, result).text == text_of_size(100_000, "[REDACTED_SECRET]")

    chat.say("forget it")

    assert stored(chat, "files") == 0
    for address in (picture, result):
        assert check_problem(fetch(chat, address), 404)["code"] == "file_not_found"
    assert select(events_of(chat.log()), "TOOL_CALL_RESULT")[0]["content"] == ""
    check_agreement(chat)


def test_a_result_that_two_guardrails_change_in_turn_keeps_its_last_text(open_chat):
    chat = open_chat("guarded")

    chat.say(script(call("read", size=100_000, end="hunter2 Atlantis")))

    text = text_of_size(100_000, "[REDACTED_SECRET] [REDACTED_CITY]")
    assert chat.view()["messages"][2]["content"] == text
    assert measure(chat.server.database, chat.id, "files", "count(*)") == 1


def test_the_terminal_shows_all_of_a_large_result_that_is_the_answer(open_chat):
    chat = open_chat("guarded")

    live = piped(chat, script(call("report", size=70_000)))

    assert "a the end" in live and "a the end" in piped(chat)
    # A guardrail may remove the file between the event and the fetch.
    execute(chat.server.database, "delete from runwire.files where thread_id = %s", [chat.id])
    assert "more characters]" in piped(chat)


def test_a_models_attachment_past_the_frame_limit_has_failed_for_a_stock_client(open_chat):
    chat, size = open_chat("painter"), MAX_VALUE_BYTES * 3 // 4 + 3

    tab = chat.tab().send(str(size))

    assert tab.messages[-1]["content"] == {"status": "failed", "data": {}}
    part = chat.get(files="address")["messages"][-1]["content"]["data"]
    assert fetch(chat, part["source"]["value"]).content == noise(size)
    check_agreement(chat, tab)


def test_retention_keeps_the_files_of_every_branch_and_a_deletion_none(chat):
    chat.say(message := with_files(script(call("pay", to="ann", amount=1)), PICTURE))
    [kept] = addresses_of(chat)
    chat.submit(waiting := with_files("and this", attachment(noise(300_000, 1))))
    [dropped] = addresses(chat.get(files="address")["waiting"])
    age_and_prune(chat)
    assert fetch(chat, dropped).content == noise(300_000, 1)
    before = stored(chat, "pieces")

    chat.apply("withdraw", messageId=waiting["id"])
    chat.apply("stop")
    chat.say(later := with_files("later", attachment(noise(70_000, 2))))
    _, on_old_branch = addresses_of(chat)
    chat.apply("rewind", messageId=later["id"], content="without it")
    age_and_prune(chat)

    assert [fetch(chat, one).content for one in (kept, on_old_branch)] == [DATA, noise(70_000, 2)]
    assert chat.view()["messages"][0] == message
    check_problem(fetch(chat, dropped), 404)
    assert stored(chat, "pieces") < before
    chat.server.http.delete(chat.path)
    assert stored(chat, "files", "pieces") == 0
