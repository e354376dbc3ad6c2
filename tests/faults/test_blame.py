"""After a worker dies, only the run that killed it is given up."""

from functools import partial

import pytest

from tests.faults import unruly
from tests.faults.unruly import order
from tests.support.checks import check_thread
from tests.support.events import texts
from tests.support.graphs import targets
from tests.support.script import gate, script
from tests.support.thorough import thorough
from tests.support.waiting import wait_until

HELD = script(["So far", gate("mid"), " only."])


@pytest.fixture
def start(start):
    served = [*unruly.TARGETS, *targets("chat")]
    return partial(start, targets=served, lease_seconds=1, poll_seconds=0.1, max_attempts=2)


def keep_up(workers, until, what):
    """Start each worker again when it dies, as a supervisor does."""

    def is_over():
        for worker in workers:
            if worker.process.poll() is not None:
                worker.launch()
        return until()

    wait_until(is_over, what, seconds=180)


def status_of(chat):
    return chat.runs()[0]["status"]


@pytest.mark.parametrize(
    ("worker_count", "delays"),
    [(1, [0]), thorough(2, [0]), thorough(1, [0, 0, 0.3]), thorough(2, [0, 2])],
)
def test_only_the_runs_that_segfault_are_given_up(start, chat_with, worker_count, delays):
    workers = [start()]
    innocents = [chat_with("chat") for _ in range(6)]
    guilty = [chat_with("unruly") for _ in delays]
    for chat in innocents:
        chat.submit(HELD)
        chat.probe.reached("mid")
    for chat, delay in zip(guilty, delays, strict=True):
        chat.submit(order("segfault", after_seconds=delay))
    workers += [start(ready=False) for _ in range(worker_count - 1)]

    keep_up(workers, lambda: all(status_of(chat) == "failed" for chat in guilty), "the verdicts")
    for chat in innocents:
        chat.probe.open()
    keep_up(workers, lambda: all(status_of(chat) != "running" for chat in innocents), "the rest")

    assert {chat.runs()[0]["error"]["code"] for chat in guilty} == {"too_many_attempts"}
    assert {texts(chat.view()["messages"])[-1] for chat in innocents} == {"So far only."}
    assert {status_of(chat) for chat in innocents} == {"succeeded"}
    assert 'unruly.py", line' in workers[0].log_path.read_text()
    check_thread(innocents[0])
    check_thread(guilty[0])


@pytest.mark.thorough
def test_a_long_run_outlives_one_guilty_run_after_another(start, chat_with):
    workers, innocent = [start()], chat_with("chat")
    innocent.submit(HELD)

    for _ in range(3):
        keep_up(workers, lambda: workers[0].did(innocent, "held"), "the long run to go on")
        guilty = chat_with("unruly")
        guilty.submit(order("segfault"))
        keep_up(workers, lambda g=guilty: status_of(g) == "failed", "the verdict")

    innocent.probe.open()
    assert texts(innocent.settled()["messages"])[-1] == "So far only."
    assert status_of(innocent) == "succeeded"


def test_runs_whose_workers_are_killed_from_outside_all_go_on(start, chat_with):
    chats = [chat_with("chat") for _ in range(3)]
    for chat in chats:
        chat.submit(HELD)

    for attempt in (1, 2):
        worker = start(lease_seconds=2)
        for chat in chats:
            chat.probe.reached("mid", attempt)
        worker.kill()
    for chat in chats:
        chat.probe.open()
    start()

    assert [texts(chat.settled()["messages"])[-1] for chat in chats] == ["So far only."] * 3
