"""An agent from `deepagents`, with its sub-agents, to-dos, files and summaries."""

import pytest

from tests.support.checks import check_thread
from tests.support.events import texts
from tests.support.script import call, echo, script
from tests.system.packages.conversations import (
    GATE,
    LOOKUP,
    PAY,
    SLOW_LOOKUP,
    approve,
    converse_as_langgraph_does,
    steer,
    stop,
    story,
)

TODOS = [{"content": "Look it up", "status": "in_progress"}]
MAIL = call("send_mail", to="eve", body="hi")


def task(*replies):
    return call("task", description=script(*replies), subagent_type="researcher")


def write(path, content):
    return call("write_file", file_path=path, content=content)


def files(state):
    return {path: file["content"] for path, file in state["files"].items()}


def test_todos_and_files_are_in_the_state_and_a_sub_agent_has_a_lane(talk):
    chat = talk("deep")
    planning = [call("write_todos", todos=TODOS), write("/plan.txt", "look")]
    researching = task(["Saving.", write("/notes.txt", "it is A")], "It is saved.")

    tab = converse_as_langgraph_does(
        chat,
        script(planning, researching, "All done."),
        script(call("read_file", file_path="/notes.txt"), "It is A."),
    )

    assert tab.state["todos"] == TODOS
    assert files(tab.state) == {"/plan.txt": "look", "/notes.txt": "it is A"}
    assert story(chat)[4:11] == [
        "task()",
        "-> It is saved.",
        "researcher: Saving. write_file()",
        "researcher: -> Updated file /notes.txt",
        "researcher: It is saved.",
        "All done.",
        "USER",
    ]
    assert "it is A" in story(chat)[-2]


def test_sub_agents_that_work_side_by_side_have_a_lane_each(talk):
    chat = talk("deep")

    tab = converse_as_langgraph_does(chat, script([task(LOOKUP, "A."), task("B.")], "Both."), "hi")

    lanes = {}
    for message in tab.messages[1:]:
        lanes.setdefault(message.get("subagentRunId"), []).extend(texts([message]))
    assert lanes.pop(None)[-3:] == ["Both.", "hi", echo("hi")]
    assert sorted(lanes.values()) == [["", "value of a", "A."], ["B."]]


def test_a_summary_reaches_the_model_and_leaves_the_transcript_whole(talk):
    chat = talk("deep_summarising")

    tab = converse_as_langgraph_does(chat, script(LOOKUP, "Found."), "second", "third")

    _, summary, *rest = texts(chat.probe.inputs[-1])
    assert "They talked." in summary
    assert rest == ["second", echo("second"), "third"]
    assert story(chat) == [
        *("USER", "lookup()", "-> value of a", "Found."),
        *("USER second", echo("second"), "USER third", echo("third")),
    ]
    assert "They talked." not in str([frame.event for frame in chat.log()])
    assert "Found." in "".join(files(tab.state).values())


@pytest.mark.parametrize(
    ("replies", "tool"),
    [
        pytest.param([LOOKUP, MAIL], "send_mail", id="interrupt_on"),
        pytest.param([task(LOOKUP, MAIL)], "send_mail", id="interrupt_on in a sub-agent"),
        pytest.param([task(LOOKUP, PAY)], "pay", id="a sub-agent's tool asks"),
    ],
)
def test_a_pause_repeats_no_tool(talk, replies, tool):
    chat = talk("deep")

    assert approve(chat, script(*replies, "All done.")) == tool

    assert [name for name, _ in chat.probe.tools] == ["lookup", tool]
    assert story(chat)[-1] == "All done."
    check_thread(chat)


def test_an_edit_of_the_files_reaches_the_next_tool(talk):
    chat = talk("deep")
    reading = call("read_file", file_path="/plan.txt")
    tab = chat.tab().start(script(write("/plan.txt", "look"), SLOW_LOOKUP, reading))
    chat.probe.reached(GATE)

    edit = {"op": "replace", "path": "/files/~1plan.txt/content", "value": "rest"}
    chat.offer("edit_state", patch=[edit])
    chat.probe.open(GATE)

    assert texts(tab.finish().messages, "tool")[-1].endswith("rest")
    check_thread(chat, tab)


def test_a_stop_in_a_sub_agent_keeps_the_files_and_todos_of_earlier_steps(talk):
    chat = talk("deep")
    planning = [call("write_todos", todos=TODOS), write("/plan.txt", "look")]

    stop(chat, script(planning, task(SLOW_LOOKUP)))

    assert story(chat)[4:] == [
        "task()",
        "-> failed",
        "researcher: lookup()",
        "researcher: -> failed",
    ]
    check_thread(chat)
    state = chat.view()["state"]
    assert (state["todos"], files(state)) == (TODOS, {"/plan.txt": "look"})


def test_a_steer_enters_after_the_tools(talk):
    chat = talk("deep")

    steer(chat, script([write("/plan.txt", "look"), SLOW_LOOKUP]), "use c")

    assert story(chat)[-2:] == ["USER use c", echo("use c")]
    check_thread(chat)
    assert texts(chat.probe.inputs[-1])[4:] == ["value of b", "use c", echo("use c"), "one more"]
    assert files(chat.view()["state"]) == {"/plan.txt": "look"}


def test_a_steer_waits_for_a_sub_agent_and_goes_to_the_agent_that_the_user_talks_to(talk):
    chat = talk("deep")

    steer(chat, script(task(SLOW_LOOKUP, "It is B.")), "use c")

    assert story(chat)[-3:] == ["researcher: It is B.", "USER use c", echo("use c")]
    assert ["use c" in texts(given) for given in chat.probe.inputs] == [False, False, False, True]
    check_thread(chat)
