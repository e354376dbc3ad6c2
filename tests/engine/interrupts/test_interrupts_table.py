"""Each way of asking, crossed with each thing that can happen to the question.

What really ran is read from the probe, and held against the audit record and the tool's status.
"""

from dataclasses import dataclass, replace
from typing import Any

import psycopg
import pytest

from tests.engine.interrupts.parts import about, request
from tests.engine.interrupts.steps import (
    ASKED,
    EDITED,
    GO,
    WIRE,
    answers,
    decide,
    last_run,
    paid,
    part,
    pause,
    question_in,
    record_of,
    resolve,
    statuses,
    still_open,
)
from tests.support.checks import check_thread
from tests.support.events import marks, texts
from tests.support.thorough import thorough
from tests.support.waiting import wait_until

QUESTION, REASON = about(), "Too much."
ENDS_TURN, SKIPS_CALL, REFUSED = "the turn ends", "the call is skipped", "the edit is refused"
ASKS_AGAIN = "the call is in no state that could be edited, so the question is put again"


@dataclass(frozen=True)
class Way:
    message: str = GO
    question: Any = QUESTION
    """The value given to `interrupt()`, or `None` where a library words it."""
    yes: Any = None
    """The answer that `approve` gives. `no` and `edit` are those of `deny` and of an edit."""
    no: Any = ENDS_TURN
    edit: Any = REFUSED
    shows_args: bool = False
    pays_edit: bool = True
    hears: bool = True
    """The graph's own code gets the answer, and so the probe has it."""
    runs_denied: bool = False
    """The tool's code gets the denial, and returns as usual."""
    first: tuple[str, ...] = ()
    """The answers to questions that come before the one that is decided."""


PLAIN_EDIT = {"approved": True, "editedArgs": EDITED}
NODE = Way(yes={"approved": True}, edit=PLAIN_EDIT, pays_edit=False)
TOOL = replace(NODE, message=WIRE, no=SKIPS_CALL, shows_args=True, pays_edit=True)
BOOLEAN = Way(yes=True, no=False)
APPROVED = Way(yes={"approved": True}, no={"approved": False, "reason": REASON})
BREAKPOINT = Way(question=None, hears=False)
BEFORE_CALL = replace(BREAKPOINT, message=WIRE, edit=None, shows_args=True)
MIDDLEWARE = replace(
    BEFORE_CALL,
    yes={"type": "approve"},
    no={"type": "reject", "message": REASON},
    edit={"type": "approve"},  # The call itself has been given the new arguments.
)
INBOX = Way(
    WIRE,
    [request()],
    yes=[{"type": "accept"}],
    no=[{"type": "ignore"}],
    edit=[{"type": "edit", "args": {"action": "wire", "args": EDITED}}],
    shows_args=True,
)

WAYS = {
    "truthy": NODE,
    "not_no": NODE,
    "ignoring": NODE,
    "routing": replace(NODE, question={"question": "Go ahead?", "details": about()}),
    "reviewing": replace(
        NODE, question={"instruction": "Review this.", "content": ASKED}, pays_edit=True
    ),
    "validating": replace(NODE, first=("a lot", "plenty")),
    "several": replace(NODE, first=("ann",)),
    "parallel": replace(NODE, first=("none",)),
    "sending": NODE,
    "subgraph_node": NODE,
    "subgraph_called": NODE,
    "in_task": NODE,
    "in_entrypoint": NODE,
    "boolean_class": BOOLEAN,
    "boolean_schema": BOOLEAN,
    "approved_schema": replace(APPROVED, edit=PLAIN_EDIT, pays_edit=False),
    "approved_model": APPROVED,
    "approved_dict": replace(APPROVED, no={"approved": False}),
    "tool_async": TOOL,
    "tool_def": TOOL,
    "agent_async": TOOL,
    "agent_def": TOOL,
    "by_hand_async": TOOL,
    "by_hand_def": TOOL,
    "tool_in_subgraph": TOOL,
    "tool_in_task": replace(TOOL, edit=ASKS_AGAIN),
    "tool_boolean": replace(TOOL, yes=True, no=False, edit=True, runs_denied=True),
    "before_node": BREAKPOINT,
    "after_node": BREAKPOINT,
    "before_tools": BEFORE_CALL,
    "before_in_subgraph": BEFORE_CALL,
    "batched": MIDDLEWARE,
    "per_call": MIDDLEWARE,
    "inbox_node": INBOX,
    "inbox_tool": replace(INBOX, runs_denied=True),
    "inbox_no_call": replace(INBOX, message=GO, question=request()),
    "declared_node": Way(yes="yes", no="no"),
    "declared_tool": replace(
        TOOL,
        question={"message": "Send it?", **ASKED},
        yes={"action": "approve"},
        no={"action": "reject"},
        edit={"action": "approve"},
        runs_denied=True,
    ),
}


class Paused:
    """A thread that is paused at the question whether to wire the money."""

    def __init__(self, chat):
        self.chat, self.way = chat, WAYS[chat.agent]
        waiting = pause(chat, self.way.message)
        for answer in self.way.first:
            earlier = min(waiting, key=lambda one: question_in(one) == self.way.question)
            waiting = resolve(chat, earlier, answer)
        (self.interrupt,) = waiting
        self._heard, self._model_calls = len(answers(chat)), len(chat.probe.inputs)
        assert paid(chat) == []

    def decide(self, kind, **fields):
        assert decide(self.chat, kind, self.interrupt, actor="cy", **fields) == []

    @property
    def heard(self):
        """The answers that the graph has had since, other than those to earlier questions."""
        return [one for one in answers(self.chat)[self._heard :] if one not in self.way.first]

    def check_record(self, status, verdict, outcome, used_args=None, actors=("cy",)):
        record, way = record_of(self.chat, self.interrupt), self.way
        assert record["question"] == question_in(self.interrupt)
        assert way.question in (None, record["question"])
        assert record["interrupt"]["message"]
        assert part(record, "status", "verdict", "outcome") == (status, verdict, outcome)
        assert record["delivered"] == (outcome == "delivered")
        assert [part(one, "actor", "verdict") for one in record["decisions"]] == [
            (actor, verdict) for actor in actors
        ]
        shown = (ASKED, used_args) if way.shows_args else (None, None)
        assert part(record, "args", "usedArgs") == shown
        return record

    def check_delivered(self, verdict, answer, used_args=None):
        recorded = self.check_record("resolved", verdict, "delivered", used_args)["answer"]
        if self.chat.agent == "approved_dict":  # LangGraph drops the keys that the class lacks.
            recorded.pop("reason", None)
        assert recorded == answer
        assert self.heard == [answer] * self.way.hears

    def check_ending(self, run_status, tool_status):
        assert last_run(self.chat)["status"] == run_status
        assert len(self.chat.probe.inputs) - self._model_calls == (run_status == "succeeded")
        assert statuses(self.chat) == [tool_status] * (self.way.message == WIRE)

    def check_nothing_ran(self, status, verdict=None, **expected):
        assert (paid(self.chat), self.heard) == ([], [])
        assert self.check_record(status, verdict, "turn_ended", **expected)["answer"] is None
        self.check_ending("cancelled", "failed")


def approve(paused):
    paused.decide("approve")

    assert paid(paused.chat) == [ASKED]
    paused.check_delivered("approved", paused.way.yes, ASKED)
    paused.check_ending("succeeded", "succeeded")


def deny(paused):
    chat, way = paused.chat, paused.way

    paused.decide("deny", reason=REASON)

    assert paid(chat) == []
    promised = marks(paused.interrupt).get("onDeny")
    if way.no == ENDS_TURN:
        assert promised in ("end_turn", None)
        paused.check_nothing_ran("resolved", "denied")
    elif way.no == SKIPS_CALL:
        assert (promised, paused.heard) == ("skip_call", [])
        assert paused.check_record("resolved", "denied", "call_skipped")["answer"] is None
        assert REASON in texts(chat.probe.inputs[-1], "tool")[-1]
        paused.check_ending("succeeded", "failed")
    else:
        assert promised in ("answer", None)
        paused.check_delivered("denied", way.no)
        paused.check_ending("succeeded", "succeeded" if way.runs_denied else "failed")
    assert record_of(chat, paused.interrupt)["decisions"][0]["reason"] == REASON


def edit(paused):
    chat, way = paused.chat, paused.way
    if way.edit == REFUSED:
        error = chat.refuse("approve", interruptId=paused.interrupt["id"], editedArgs=EDITED)
        assert error["code"] == "invalid_answer"
        assert (still_open(chat), paid(chat)) == ([paused.interrupt], [])
        return
    if way.edit == ASKS_AGAIN:
        (again,) = decide(chat, "approve", paused.interrupt, actor="cy", editedArgs=EDITED)
        assert (marks(again)["args"], paid(chat), paused.heard) == (ASKED, [], [])
        paused.check_record("withdrawn", "approved", "refused")
        return

    paused.decide("approve", editedArgs=EDITED)

    assert paid(chat) == [EDITED if way.pays_edit else ASKED]
    paused.check_delivered("approved", way.edit, EDITED)
    paused.check_ending("succeeded", "succeeded")


def expire(paused):
    chat = paused.chat
    with psycopg.connect(chat.server.database) as connection:
        overdue = "update runwire.interrupts set expires_at = now() where thread_id = %s and holds"
        connection.execute(overdue, [chat.id])

    wait_until(lambda: chat.view()["status"] == "idle", "the approval to expire")

    assert chat.refuse("approve", interruptId=paused.interrupt["id"])["code"] == "already_decided"
    paused.check_nothing_ran("expired", actors=())


def stop(paused):
    chat = paused.chat

    chat.apply("stop", actor="cy")

    assert chat.refuse("approve", interruptId=paused.interrupt["id"])["code"] == "already_decided"
    paused.check_nothing_ran("cancelled")


EVENTS = [approve, deny, edit, expire, stop]


def cases():
    """`check_thread` is slow, so `make test` has it for one event of every other way."""
    for row, agent in enumerate(WAYS):
        for column, event in enumerate(EVENTS):
            is_picked = row % 2 == 0 and column == row % len(EVENTS)
            yield agent, event, is_picked
            if not is_picked:
                yield thorough(agent, event, True)


@pytest.mark.parametrize(("agent", "event", "checks_thread"), list(cases()))
def test_the_record_says_what_really_ran(thread, agent, event, checks_thread):
    chat = thread(agent)

    event(Paused(chat))

    if checks_thread:
        check_thread(chat)
