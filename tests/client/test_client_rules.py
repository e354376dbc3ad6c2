"""The Python client with failures, changing questions, posted state and deleted threads."""

from contextlib import aclosing

import pytest
from ag_ui.core import RunErrorEvent

from runwire.client import Client, Rejected
from runwire.errors import Refusal
from tests.client.test_client import events, prune, read
from tests.support.events import outcome
from tests.support.terminal import acts, asks

MILK, EGGS, TEA = ({"title": title, "done": False} for title in ("milk", "eggs", "tea"))


@pytest.fixture
async def client(terminal_server):
    async with Client(terminal_server.url) as client:
        yield client


async def say(client, chat, text="hi", **options):
    return await read(client.run(chat.agent, text, thread_id=chat.id, **options))


async def test_a_retry_goes_on_from_the_step_that_failed(client, talk_to):
    chat = talk_to("flaky")
    await say(client, chat)
    chat.probe.record("mended", True)

    ack = await client.retry(chat.id)

    assert outcome(events(await read(client.join(chat.id, ack.run_id)))) == "success"
    assert (await client.get_run(chat.id, ack.run_id)).kind == "retry"
    assert acts(chat) == ["charge", "mail"]
    with pytest.raises(Rejected) as caught:
        await client.retry(chat.id)
    assert caught.value.code == "nothing_to_retry"


@pytest.mark.parametrize("method", ["follow", "subscribe", "follow_many"])
async def test_a_restated_failure_is_an_error(client, talk_to, method):
    chat = talk_to("flaky")
    failed = (await say(client, chat))[-1]
    wanted = {chat.id: None} if method == "follow_many" else chat.id

    async with aclosing(getattr(client, method)(wanted)) as feed:
        last = await anext(frame async for frame in feed if frame.cursor)

    assert isinstance(last.event, RunErrorEvent)
    assert (last.cursor, last.event.code) == (failed.cursor, failed.event.code)
    assert last.event.metadata == {"runwire": {"restated": True}}


async def test_a_pruned_run_ends_as_it_did_and_not_as_a_later_one(client, talk_to):
    chat = talk_to("flaky")
    await say(client, chat, run_id="failed")
    chat.probe.record("mended", True)
    await say(client, chat, run_id="succeeded")
    prune(chat)

    assert (await read(client.join(chat.id, "failed")))[-1].event.code == "agent_error"
    assert outcome(events(await read(client.join(chat.id, "succeeded")))) == "success"


async def test_a_pruned_run_does_not_take_the_stop_of_a_later_one(client, talk_to):
    chat = talk_to("asking")
    await say(client, chat, asks("Well?"))
    answered = await client.resolve(chat.id, chat.approvals()[0]["id"], "fine")
    await say(client, chat, asks("And?"))
    stopped = await client.stop(chat.id)
    chat.settled()
    prune(chat)

    for ack, expected in ((answered, "success"), (stopped, "cancelled")):
        assert outcome(events(await read(client.join(chat.id, ack.run_id)))) == expected


@pytest.mark.parametrize("method", ["approve", "resolve"])
async def test_a_yes_holds_for_a_changed_question_only_if_it_says_so(client, talk_to, method):
    chat, payload = talk_to("pricing"), [True] * (method == "resolve")
    chat.probe.record("price", 10)
    await say(client, chat)

    for price, waives in ((990, False), (995, True)):
        [asked] = (await client.list_approvals(thread_id=chat.id)).items
        chat.probe.record("price", price)
        ack = await getattr(client, method)(chat.id, asked.id, *payload, even_if_changed=waives)
        await read(client.join(chat.id, ack.run_id))

    records = (await client.list_approvals(status="decided", thread_id=chat.id)).items
    prices = [(record.question["price"], record.later_question["price"]) for record in records]
    assert prices == [(990, 995), (10, 990)]
    assert [(record.verdict, record.delivered, record.outcome) for record in records] == [
        ("approved", True, "delivered"),
        ("approved", False, "question_changed"),
    ]
    assert [record.decisions[0].even_if_changed for record in records] == [True, False]
    assert acts(chat) == [("charge", 995)]


async def test_posted_state_sets_its_keys_whatever_they_have_been(client, talk_to):
    chat = talk_to("keeping")
    first = {"todo": [MILK, EGGS], "trip": {"to": "Oslo", "days": 3}}

    for text in ("hi", None):
        for state in (first, {"todo": [TEA], "trip": {"to": "Rome"}}, first):
            await say(client, chat, text, state=state)
            assert chat.view()["state"] == state

    await say(client, chat, state={"todo": []})
    assert chat.view()["state"] == first | {"todo": []}


async def test_the_same_state_and_no_message_is_a_new_run(client, talk_to):
    chat = talk_to("keeping")

    for _ in range(2):
        await say(client, chat, None, state={"todo": [MILK]})

    assert acts(chat) == ["keep", "keep"]


async def test_with_a_state_cursor_the_changes_of_others_stay(client, talk_to):
    chat = talk_to("keeping")
    await say(client, chat, state={"todo": [MILK]})
    seen = await client.get_thread(chat.id)
    await client.edit_state(chat.id, [{"op": "add", "path": "/todo/-", "value": EGGS}])
    ticked = MILK | {"done": True}

    await say(client, chat, state={"todo": [ticked]}, state_cursor=seen.cursor)

    assert chat.view()["state"]["todo"] == [ticked, EGGS]


async def test_a_run_of_a_deleted_thread_is_refused_even_if_its_id_is_in_use_again(client, talk_to):
    chat = talk_to("keeping")
    await say(client, chat, run_id="old")
    await client.delete_thread(chat.id)
    await say(client, chat, run_id="new")

    with pytest.raises(Refusal) as caught:
        await say(client, chat, run_id="old")

    assert (caught.value.status, caught.value.code) == (410, "thread_deleted")


async def test_records_that_outlive_their_thread_can_be_removed(client, talk_to):
    chat = talk_to("asking")
    await say(client, chat, asks("Well?"))
    await client.deny(chat.id, chat.approvals()[0]["id"], actor="ann")
    await client.delete_thread(chat.id)

    [record] = (await client.list_approvals(status="decided", thread_id=chat.id)).items

    assert (record.thread_deleted, record.decisions[0].verdict) == (True, "denied")
    assert [await client.remove_approvals(chat.id) for _ in range(2)] == [1, 0]
