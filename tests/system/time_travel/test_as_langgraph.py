"""Forks, updates, commands and breakpoints leave the checkpoints that LangGraph itself does."""

import pytest

from tests.support.thorough import thorough
from tests.system.time_travel import graphs
from tests.system.time_travel.threads import Bare, gist, said, tree

PRICED = {"price": 1} | said("one", id="u1")


def edit(thread):
    thread.run(PRICED)
    thread.run({"price": 2} | said("two"))
    thread.run({"price": 3} | said("three"), at=thread.before("__start__", 1))
    thread.run(said("four"), at=thread.history()[-1])
    thread.run(said("anew") | {"price": 5}, at=thread.history()[0])


def replay(thread):
    thread.run(PRICED)
    thread.run(at=thread.before("second"))
    thread.run(at=thread.history()[0])


def go_on_with_another_branch(thread):
    thread.run(PRICED)
    end = thread.history()[-1]
    thread.run(at=thread.before("second"), command={"update": {"price": 2, "trail": ["x"]}})
    thread.run(said("two"), at=end)


def update(thread):
    thread.update(PRICED)
    thread.run()
    thread.update({"trail": ["more"], **said("changed", id="u1")})
    thread.update({"price": 4}, as_node="first")
    thread.run()
    thread.update({"messages": [{"role": "remove", "content": "", "id": "u1"}]})


def update_earlier(thread):
    thread.run(PRICED)
    made = thread.update({"price": 2, **said("changed", id="u1")}, at=thread.before("second"))
    thread.run(at=made)
    thread.update(None, at=thread.before("second"), as_node="__copy__")
    thread.update(None, as_node="__end__")


def update_at_breakpoint(thread):
    thread.run(PRICED)
    made = thread.update({"price": 2})
    thread.run(at=made)
    thread.run(said("two"))
    thread.update({"trail": ["instead"]}, as_node="second")


def pause_one_run(thread):
    thread.run(PRICED, interrupt_before=["second"])
    thread.run()
    thread.run(said("two"), interrupt_after="*")
    thread.run(interrupt_after="*")
    thread.run(said("three"))


def answer_again(thread):
    thread.run(PRICED)
    thread.run(command={"resume": "a"}, at=thread.history()[-1])
    thread.run(at=thread.before("ask"))
    thread.run(command={"resume": "b"})
    thread.run(said("two"))
    thread.update({"trail": ["instead"]}, as_node="ask")
    thread.run()


@pytest.mark.parametrize(
    ("agent", "calls"),
    [
        *(("line", calls) for calls in (edit, replay, go_on_with_another_branch, pause_one_run)),
        *(("line", calls) for calls in (update, update_earlier)),
        *(thorough("deltas", calls) for calls in (edit, replay, update_earlier)),
        ("deltas", go_on_with_another_branch),
        ("stopping", update_at_breakpoint),
        thorough("stopping_after", update_at_breakpoint),
        ("asking", answer_again),
    ],
)
def test_the_history_is_langgraphs(new_thread, agent, calls):
    ours, theirs = new_thread(agent), Bare(getattr(graphs, agent))

    calls(ours)
    calls(theirs)

    assert tree(ours) == tree(theirs)
    assert ours.transcript() == gist(theirs.state())[0]["messages"]


def resume_with_more(thread):
    thread.run(PRICED)
    more = {"update": {"price": 2, **said("also")}, "goto": ["aside"]}
    thread.run(command={"resume": "a", **more})


def command_with_no_answer(thread):
    thread.run(PRICED)
    thread.run(command={"update": [("trail", ["x"]), ("trail", ["y"])], "goto": ["aside"]})
    thread.run(command={"resume": "a"})


def send(thread):
    thread.run(PRICED)
    sends = [{"node": "aside", "input": {"price": price}} for price in (7, 8)]
    thread.run(command={"goto": [*sends, "second"]})


def command_first(thread):
    thread.run(command={"update": {"price": 3}, "goto": ["second"]})


def command_at_breakpoint(thread):
    thread.run(PRICED)
    thread.run(command={"update": {"price": 2}})


def update_at_question(thread):
    thread.run(PRICED)
    thread.update({"price": 2, "trail": ["x"]})
    thread.run(command={"resume": "a"})


def update_subgraph(thread):
    thread.run(PRICED)
    thread.update({"price": 2}, at=thread.inner())
    thread.run()


def change_a_message(thread):
    thread.run(PRICED)
    thread.run(said("changed", id="u1"))


def go_back_past_a_change(thread):
    change_a_message(thread)
    thread.run(at=thread.before("second"))


def update_in_place_of_an_input(thread):
    thread.run(PRICED)
    thread.update({"price": 2}, at=thread.history()[0])
    thread.run()


@pytest.mark.parametrize(
    ("agent", "calls"),
    [
        *(("asking", calls) for calls in (resume_with_more, command_with_no_answer)),
        *(
            ("line", calls)
            for calls in (send, command_first, change_a_message, go_back_past_a_change)
        ),
        ("line", update_in_place_of_an_input),
        ("deltas", send),
        ("stopping", command_at_breakpoint),
        ("asking", update_at_question),
        ("inside", update_subgraph),
    ],
)
def test_the_state_is_langgraphs(new_thread, agent, calls):
    ours, theirs = new_thread(agent), Bare(getattr(graphs, agent))

    calls(ours)
    calls(theirs)

    values, due = gist(theirs.state())
    assert gist(ours.state()) == (values, due)
    assert ours.transcript() == values["messages"]
    assert ours.chat.view()["state"] == {k: v for k, v in values.items() if k != "messages"}


def test_a_subgraph_with_a_memory_goes_back_too(new_thread):
    thread = new_thread("remembering")
    for text in ("one", "two", "three"):
        thread.run(said(text))
    end = thread.history()[-1]

    assert thread.run(said("other"), at=thread.before("__start__", 1))["price"] == 1
    assert thread.run(said("four"), at=end)["price"] == 3


def test_an_entrypoint_forks_with_new_input(new_thread):
    thread = new_thread("summing")
    thread.run(1)
    end = thread.history()[-1]
    thread.run(10)

    assert thread.run(100, at=end) == 101


def test_a_thread_is_made_with_supersteps(new_thread):
    client = new_thread("line").client
    steps = [("__start__", PRICED), ("first", {"trail": ["given"]})]
    supersteps = [{"updates": [{"as_node": node, "values": values}]} for node, values in steps]

    made = client.threads.create(graph_id="line", supersteps=supersteps)

    assert (made["status"], made["values"]["trail"]) == ("interrupted", ["given"])
    assert client.runs.wait(made["thread_id"], "line")["trail"] == ["given", "second"]
