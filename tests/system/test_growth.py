"""Ten times the branches, steps or files take about ten times the work and the log."""

import pytest

from tests.support.events import outcome
from tests.system.growing_graphs import EDITS, TARGETS


@pytest.fixture(scope="module")
def server(shared_server):
    with shared_server(TARGETS, "growing") as server:
        yield server


@pytest.fixture
def run(new_chat, server):
    def run(agent, size):
        chat = new_chat(agent, server)
        frames = chat.say(str(size))
        assert outcome([frame.event for frame in frames]) == "success"
        return chat, [frame.event for frame in frames]

    return run


@pytest.mark.parametrize(
    ("agent", "size"), [("branches", 50), ("agents", 4), ("loop", 5), ("files", 50)]
)
def test_ten_times_the_size_takes_at_most_twelve_times_the_work(run, agent, size):
    run(agent, 1)
    (small, few), (large, many) = run(agent, size), run(agent, 10 * size)

    lines = [chat.view()["state"]["lines"] for chat in (small, large)]
    assert lines[0] < lines[1] <= 12 * lines[0]
    assert len(str(many)) <= 12 * len(str(few))


def test_each_branch_of_a_wide_step_is_shown_once(run):
    chat, events = run("branches", 300)

    added = [
        operation["value"]
        for event in events
        for operation in event.get("delta", ())
        if operation["op"] == "add" and operation["path"].startswith("/findings/")
    ]
    # They are shown as they are stored, which on a busy machine is not the order of the step.
    in_order = [{"item": item, "text": "found"} for item in range(300)]
    assert sorted(added, key=lambda finding: finding["item"]) == in_order
    assert chat.view()["state"]["findings"] == in_order


def test_a_step_that_changes_one_file_of_many_shows_only_that(run):
    _, events = run("files", 1000)

    _, first, *edits = [e["delta"] for e in events if "/files" in str(e.get("delta"))]
    assert len(edits) == EDITS - 1
    assert len(str(edits)) < len(str(first)) / 10
