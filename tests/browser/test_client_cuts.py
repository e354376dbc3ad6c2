"""Turns through web/client while the network cuts connections at random."""

import pytest

from tests.browser import client_page
from tests.browser.network import FAULTS
from tests.support.checks import shown
from tests.support.script import call, script
from tests.support.thorough import thorough
from tests.support.waiting import PATIENCE_SECONDS

visit = client_page.visit

THREADS, TURNS = 20, 5
ANSWER = "Every word of this answer arrives once, in order: naïve, 你好, 🙂."
ASK = script(["Let me look.", call("store", values={"notes": ["seen"]})], ANSWER)

THROUGH_AGENTS = """
    const agent = new RunwireAgent({url: "/agents/chat", threadId});
    for (let turn = 0; turn < turns; turn++) {
        agent.addMessage({id: crypto.randomUUID(), role: "user", content: ask});
        await agent.runAgent();
        answers.push(agent.messages.at(-1).content);
    }
    return {answers, messages: agent.messages, state: agent.state, interrupts: []};
"""
THROUGH_STORES = """
    const thread = (window.client ??= new Runwire({url: "/"})).thread(threadId);
    thread.subscribe(() => {});
    for (let turn = 0; turn < turns; turn++) {
        const {id} = await thread.send("chat", ask);
        const now = await until(thread, ({runId, running}) => runId === id && !running);
        answers.push(now.messages.at(-1).content);
    }
    return {answers, ...thread.get()};
"""


@pytest.mark.parametrize(
    "talk", [THROUGH_AGENTS, thorough(THROUGH_STORES)], ids=["agents", "stores"]
)
def test_a_hundred_turns_arrive_whole_from_one_run_each(visit, new_chat, talk):
    chats = [new_chat() for _ in range(THREADS)]
    tab = visit()
    tab.network.cut_at_random(seed=6)
    held = tab.run(
        f"return Promise.all(ids.map(async (threadId) => {{ const answers = []; {talk} }}))",
        TURNS * PATIENCE_SECONDS,
        ids=[chat.id for chat in chats],
        turns=TURNS,
        ask=ASK,
    )
    print(tab.network.faults)
    for chat, view in zip(chats, held, strict=True):
        assert view["answers"] == [ANSWER] * TURNS
        assert shown(view) == shown(chat.view())
        assert [run["status"] for run in chat.runs()] == ["succeeded"] * TURNS
        assert len(chat.probe.tools) == TURNS
    assert all(tab.network.faults[fault] for fault in FAULTS[:3]), tab.network.faults
