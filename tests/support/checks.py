"""The checks that end a scenario, and the shape of a refusal."""

from itertools import pairwise

from tests.support.events import ids, marks, outcome, texts
from tests.support.script import echo


def check_thread(chat, *tabs):
    """Check that the thread is sound. `tabs` are clients that should be up to date.

    1. The stock client accepts the whole log, and each run alone, with no warning.
    2. Watching live, reconnecting part-way and opening the thread afterwards give the same.
    3. One more turn works, with a model that refuses a broken history.
    """
    fresh = check_agreement(chat, *tabs)
    if fresh.interrupts:
        chat.apply("stop")
        fresh.load()
    before = ids(fresh.messages)
    fresh.send("one more")
    assert outcome(fresh.events) == "success", fresh.events[-1]
    assert ids(fresh.messages)[:-2] == before
    assert texts(fresh.messages)[-2:] == ["one more", echo("one more")]


def check_agreement(chat, *tabs):
    """The first two checks of `check_thread`. Returns a tab that opened the thread afresh."""
    log = chat.log()
    view = chat.view()
    assert [frame.cursor for frame in log] == list(range(1, view["cursor"] + 1))
    for run in split_runs(log):
        chat.tab().replay(run)
    clients = {
        "read the whole log": chat.tab().replay(log),
        "reconnected part-way": chat.tab().replay(log[: len(log) // 2]).load(),
        "opened it afterwards": (fresh := chat.tab().load()),
        **{f"the test gave at {index}": tab.finish() for index, tab in enumerate(tabs)},
    }
    for name, tab in clients.items():
        assert shown(tab.report()) == shown(view), f"The client that {name} differs."
    return fresh


def split_runs(frames):
    starts = [i for i, frame in enumerate(frames) if frame.event["type"] == "RUN_STARTED"]
    return [frames[start:end] for start, end in pairwise([*starts, None])]


def shown(holder):
    """What a user sees of a thread view or of a tab's report."""
    return {
        "messages": [_shown_message(message) for message in holder["messages"]],
        "state": holder["state"],
        "interrupts": holder["interrupts"],
    }


def _shown_message(message):
    return {
        **{key: message.get(key) for key in ("id", "role", "toolCallId", "subagentRunId")},
        "content": message.get("content") or "",
        "calls": [(call["id"], call["function"]) for call in message.get("toolCalls", [])],
        "marks": marks(message),
    }


def check_problem(response, status):
    """Check for an RFC 9457 document with a stable code, and return it."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"].startswith("application/problem+json")
    problem = response.json()
    assert problem["status"] == status
    assert problem["title"] and problem["code"]
    assert "Traceback" not in response.text
    return problem
