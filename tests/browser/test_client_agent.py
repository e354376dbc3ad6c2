"""`RunwireAgent`: the stock state machine on a transport that resumes."""

import pytest

from tests.browser import client_page
from tests.browser.client_page import COPILOTKITS, LATEST, prune
from tests.support.checks import shown
from tests.support.events import texts
from tests.support.script import call, echo, fail, gate, script

visit = client_page.visit

HALTING = script(["One two", gate("mid"), " three."])


def start_halting(tab, text=HALTING):
    tab.run("window.turn = say(text)", text=text)
    tab.until("agent.messages.at(-1).content === 'One two'")


def finish(tab, chat):
    """Let the turn end, and give the types of the events that start and end runs."""
    chat.probe.open()
    tab.run("await turn")
    assert shown(tab.agent_view()) == shown(chat.settled())
    return tab.run("return events.map(({type}) => type).filter((type) => /^RUN_/.test(type))")


@pytest.mark.parametrize("sdk", [LATEST, COPILOTKITS])
def test_connecting_mid_arguments_ends_like_a_tab_that_never_left(visit, chat, sdk):
    chat.say("hello")
    chat.submit(script(["Looking.", call("lookup", midway="mid", key="a long key")], "Found."))
    chat.probe.reached("mid")
    tab = visit(sdk=sdk)
    tab.agent(chat)
    tab.run("window.turn = agent.connectAgent()")
    tab.until("agent.messages.at(-1)?.toolCalls?.[0].function.arguments")
    tab.network.cut()
    assert finish(tab, chat) == ["RUN_STARTED", "RUN_FINISHED"]
    tab.run("await agent.connectAgent()")
    assert shown(tab.agent_view()) == shown(chat.view())


def test_a_clone_runs_and_stops_its_own_thread(visit, new_chat):
    original, chat = new_chat(), new_chat()
    tab = visit(sdk=COPILOTKITS)
    tab.agent(original)
    tab.run("agent = agent.clone(); agent.threadId = id; await agent.connectAgent()", id=chat.id)
    start_halting(tab)
    tab.run("agent.abortRun(); await turn")
    assert [run["status"] for run in chat.runs()] == ["cancelled"]
    assert shown(tab.agent_view()) == shown(chat.view())
    assert chat.server.http.get(original.path).status_code == 404


def test_a_stop_that_comes_before_the_run_is_taken_still_stops_it(visit, chat):
    tab = visit()
    tab.agent(chat)
    tab.network.down = True
    with tab.page.expect_event("requestfailed"):
        tab.run("window.turn = say(text)", text=HALTING)
    tab.run("agent.abortRun()")
    tab.network.down = False
    tab.run("await turn")
    assert [run["status"] for run in chat.runs()] == ["cancelled"]


def test_aborting_the_request_leaves_the_run_going(visit, chat):
    tab = visit()
    tab.agent(chat)
    start_halting(tab)
    tab.run("agent.abortController.abort(); await turn")
    chat.probe.open()
    assert texts(chat.settled()["messages"])[-1] == "One two three."


def test_a_silent_stream_is_replaced(visit, chat):
    tab = visit()
    tab.agent(chat, silenceMs=1200)
    start_halting(tab)
    tab.network.silence()
    assert finish(tab, chat) == ["RUN_STARTED", "RUN_FINISHED"]


def test_a_queued_run_starts_once_however_often_it_is_cut(visit, chat):
    chat.submit(HALTING)
    chat.probe.reached("mid")
    tab = visit()
    tab.agent(chat)
    tab.run("window.turn = say('next')")
    tab.until("events.length === 2")
    tab.network.cut()
    tab.until("events.length === 3")
    assert finish(tab, chat) == ["RUN_STARTED", "RUN_FINISHED"]
    assert len(chat.runs()) == 2


def test_a_queued_run_does_not_bring_back_its_deleted_thread(visit, chat):
    chat.submit(HALTING)
    tab = visit()
    tab.agent(chat)
    tab.run("window.turn = say('next').catch((error) => error.code)")
    tab.until("events.length === 2")
    chat.server.http.delete(chat.path)
    assert tab.run("return turn") == "thread_not_found"
    assert chat.server.http.get(chat.path).status_code == 404
    tab.complaints.clear()  # The stock client logs every failure.


@pytest.mark.parametrize("network", ["no streams", "neither"])
def test_a_stale_tab_steers_and_catches_up_without_event_streams(visit, chat, network):
    chat.say("from another tab")
    tab = visit(network)
    tab.agent(chat, openMs=500)
    start_halting(tab, script(["One two", gate("mid"), call("lookup", key="a")]))
    tab.run("await new Promise((onAccepted) => agent.commands.steer('left', {onAccepted}))")
    assert finish(tab, chat) == ["RUN_STARTED", "RUN_FINISHED"]
    assert texts(chat.view()["messages"])[-1] == echo("left")
    tab.run("await say(text)", text=script(fail()))
    assert tab.run("return events.at(-1).type") == "RUN_ERROR"


def test_a_pruned_cursor_starts_afresh_in_the_middle_of_lanes(visit, new_chat):
    chat = new_chat("fanout")
    tab = visit()
    tab.agent(chat)
    tab.run("window.turn = say(text)", text=f"other|{HALTING}")
    tab.until("agent.messages.some(({content}) => content === 'One two')")
    tab.until("events.some(({type}) => type === 'SUBAGENT_FINISHED')")
    chat.probe.reached("mid")
    prune(chat)
    tab.network.cut()
    tab.until("events.some(({type}) => type === 'MESSAGES_SNAPSHOT')")
    assert finish(tab, chat) == ["RUN_STARTED", "RUN_FINISHED"]


def test_a_refusal_is_thrown_with_its_code_and_not_retried(visit, new_chat):
    tab = visit()
    tab.agent(new_chat("nobody"))
    assert tab.run("return say('hi').catch((error) => error.code)") == "agent_not_found"
    assert tab.network.requests == ["POST /agents/nobody"]
    tab.complaints.clear()  # The stock client logs every failure.


@pytest.mark.parametrize("network", ["open", "no streams"])
def test_a_deleted_thread_is_a_final_error_and_its_id_can_start_afresh(visit, chat, network):
    tab = visit(network)
    tab.agent(chat)
    tab.run("await say('first')")
    chat.server.http.delete(chat.path)
    tab.network.requests.clear()
    refusal = tab.run("return say('again').catch(({code, status}) => [code, status])")
    assert refusal == ["thread_deleted", 410]
    assert len(tab.network.requests) == 1
    assert chat.server.http.get(chat.path).status_code == 404
    tab.complaints.clear()  # The stock client logs every failure.

    tab.run("agent.setMessages([]); await say('anew')")
    assert texts(chat.settled()["messages"]) == ["anew", echo("anew")]


@pytest.mark.parametrize("network", ["open", "no streams"])
def test_a_restated_failure_is_the_agents_error_until_the_next_run(visit, chat, network):
    chat.say(script(fail()))
    tab = visit(network)
    tab.agent(chat)
    tab.run("await agent.connectAgent()")
    assert tab.run("return agent.error") == chat.runs()[0]["error"]
    assert tab.run("return events.at(-1).type") == "RUN_FINISHED"
    assert tab.run("return agent.commands.retry()")["status"] == "applied"
    tab.run("await say('fine')")
    assert tab.run("return agent.error") is None
    assert [run["kind"] for run in chat.runs()] == ["turn", "retry", "turn"]


def test_a_run_that_fails_while_its_cursor_is_pruned_ends_in_an_error(visit, chat):
    tab = visit()
    tab.agent(chat)
    start_halting(tab, script(["One two", gate("mid"), fail()]))
    tab.network.silence()
    chat.probe.open()
    chat.settled()
    prune(chat)
    tab.network.cut()
    tab.run("await turn")
    assert tab.run("return events.at(-1).type") == "RUN_ERROR"


def test_an_event_of_an_unknown_type_is_passed_over_without_a_warning(visit, chat):
    tab = visit()
    tab.run(
        """const newer = async (url, init) => {
            const response = await fetch(url, init);
            const text = (await response.text()).replaceAll('"STEP_', '"FUTURE_');
            return new Response(text, response);
        };
        window.agent = new RunwireAgent({url: "/agents/chat", threadId, fetch: newer});
        agent.addMessage({id: "m", role: "user", content: "hi"});
        await agent.runAgent();""",
        threadId=chat.id,
    )
    assert texts(tab.agent_view()["messages"]) == ["hi", echo("hi")]
