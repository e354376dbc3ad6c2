"""Sends, retries and every command, in any order, leave a thread sound.

The sequences are seeded, but they race with the run, so no draw depends on what the server has
done: a rule draws a number, and picks with it from whatever is there. For a longer hunt, set
`STATE_MACHINE_EXAMPLES` and `STATE_MACHINE_SEED`, and pass `--timeout 0`.
"""

import itertools
import os
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from runwire_protocol.view import fold
from tests.support.chat import Chat
from tests.support.checks import check_agreement, check_problem, check_thread, shown
from tests.support.events import ids, texts, tool_calls
from tests.support.judge import user
from tests.support.script import call, fail, gate, script
from tests.support.thorough import thorough
from tests.support.waiting import wait_until

EXAMPLES = int(os.environ.get("STATE_MACHINE_EXAMPLES", "4"))
SEED = int(os.environ.get("STATE_MACHINE_SEED", "1"))

# Each takes a name that is new to the thread, for its gate or its payee.
TURNS = {
    "plain": lambda name: name,
    "held in text": lambda name: script(["one", gate(name), " two"]),
    "held in arguments": lambda name: script(call("lookup", midway=name, key=name)),
    "held in a tool": lambda name: script(["Looking.", call("lookup", key=name, gate=name)]),
    "stores": lambda name: script(call("store", values={"notes": [name]}), [gate(name), "Kept."]),
    "pays": lambda name: script(call("pay", to=name, amount=1)),
    "pays two": lambda name: script([call("pay", to=f"{name}{n}", amount=1) for n in "ab"]),
    "mails": lambda name: script(call("send_mail", to=name, body="hi"), [gate(name), "Sent."]),
    "fails": lambda name: script([name, fail()]),
    "looks and fails": lambda name: script(call("lookup", key=name), fail()),
    "looks and pays": lambda name: script(
        [call("lookup", key=name), call("pay", to=name, amount=1)]
    ),
}
PATCHES = {
    "sets": [{"op": "add", "path": "/feedback", "value": "shorter"}],
    "appends": [{"op": "add", "path": "/notes/-", "value": "by hand"}],
    "tests": [
        {"op": "test", "path": "/feedback", "value": "shorter"},
        {"op": "replace", "path": "/feedback", "value": "longer"},
    ],
    "wrong type": [{"op": "add", "path": "/count", "value": "many"}],
}
VERDICTS = {
    "approve": ("approve", {}),
    "edit": ("approve", {"editedArgs": {"to": "other", "body": "edited"}}),
    "deny": ("deny", {"reason": "no"}),
    "cancel": ("resolve", {"status": "cancelled"}),
}

turns = st.sampled_from(list(TURNS))
picks = st.integers(0, 5)
if_busy = st.sampled_from(["enqueue", "reject", "interrupt", "steer"])


def pick(items, number):
    """Count back from the newest. With nothing to pick from, name something that is unknown."""
    return items[-1 - number % len(items)] if items else "unknown"


class Conversation(RuleBasedStateMachine):
    def __init__(self, cluster, judge, agent):
        super().__init__()
        self.chat = Chat(cluster.api, agent, judge)
        self.nodes = itertools.cycle([self.chat, self.chat.via(cluster.worker)])
        self.names = (f"n{number}" for number in itertools.count())
        self.closed_gates = []
        self.posts = []
        self.commands = []
        self.tabs = []
        self.patience = None

    @initialize(patience=st.lists(st.booleans(), min_size=1, max_size=4), turn=turns)
    def begin(self, patience, turn):
        self.patience = itertools.cycle([True, *patience])
        self.send(turn, "enqueue")

    @invariant()
    def sometimes_let_the_run_catch_up(self):
        if next(self.patience):
            wait_until(self._stands_still, "the thread to end, pause or reach a gate")

    @rule(turn=turns, if_busy=if_busy)
    def send(self, turn, if_busy):
        self._post(self.chat.body(self._text(turn)), if_busy)

    @rule(turn=turns, if_busy=st.sampled_from(["enqueue", "interrupt", "steer"]))
    def send_from_a_stock_tab(self, turn, if_busy):
        tab = self.chat.tab().set(self.chat.view()["messages"])
        self.tabs.append(tab.start(self._text(turn), if_busy=if_busy))
        wait_until(lambda: self._knows_run(tab.run_id), "the tab's post to arrive")

    @rule(which=picks)
    def retry_a_post(self, which):
        body, if_busy = pick(self.posts, which)
        response = next(self.nodes).request(body, {"Prefer": "respond-async"}, if_busy=if_busy)
        assert response.status_code == 202, response.text
        assert ids(self.chat.runs()).count(body["runId"]) <= 1

    @rule(which=picks, if_busy=if_busy)
    def retry_under_a_new_run_id(self, which, if_busy):
        body, _ = pick(self.posts, which)
        self._post(self.chat.body(*body["messages"]), if_busy)

    @rule(which=picks)
    def retry_a_command(self, which):
        if self.commands:
            socket, command = pick(self.commands, which)
            ack = socket.ack(socket.send(command))
            assert ack.get("error", {}).get("code") != "id_reused"

    @rule()
    def retry_the_turn(self):
        self._command("retry")

    @rule()
    def stop_everything(self):
        self._command("stop")

    @rule(which=picks)
    def stop_a_run(self, which):
        self._command("stop", runId=pick(ids(self.chat.runs())[-3:], which))

    @rule(kind=st.sampled_from(["steer", "follow_up"]), turn=turns)
    def say(self, kind, turn):
        self._command(kind, message=user(self._text(turn)))

    @rule(which=picks)
    def withdraw(self, which):
        self._command("withdraw", messageId=pick(ids(self.chat.view()["waiting"]), which))

    @rule(patch=st.sampled_from(list(PATCHES)))
    def edit_state(self, patch):
        self._command("edit_state", patch=PATCHES[patch])

    @rule(which=picks, verdicts=st.lists(st.sampled_from(list(VERDICTS)), min_size=1, max_size=2))
    def decide(self, which, verdicts):
        interrupt_id = pick(ids(self.chat.approvals() or self.chat.approvals("decided")), which)
        for kind, fields in map(VERDICTS.get, verdicts):
            self._command(kind, interruptId=interrupt_id, **fields)

    @rule(approved=st.booleans())
    def decide_by_post(self, approved):
        answer = {"status": "resolved", "payload": {"approved": approved}}
        if resume := [{"interruptId": key, **answer} for key in ids(self.chat.approvals())]:
            self._post(self.chat.body(resume=resume), "enqueue")

    @rule(which=picks, turn=st.none() | turns)
    def rewind(self, which, turn):
        asked = [message for message in self.chat.view()["messages"] if message["role"] == "user"]
        edit = {"content": self._text(turn)} if turn else {}
        self._command("rewind", messageId=pick(ids(asked), which), **edit)

    @rule(which=picks)
    def switch_branch(self, which):
        branch_ids = sorted(ids(self.chat.get("/branches")["branches"]))
        self._command("switch_branch", branchId=branch_ids[which % len(branch_ids)])

    @rule(count=st.integers(1, 6))
    def open_gates(self, count):
        for name in self.closed_gates[:count]:
            self.chat.probe.open(name)
        del self.closed_gates[:count]

    def teardown(self):
        with self.chat as chat:
            if self.patience is None:
                return
            note(f"# The thread is {chat.id}.")
            chat.probe.open()
            self._decide_all_that_is_open()
            self._check_commands()
            self._check_runs()
            self._check_view_against_log()
            self._check_nothing_acted_unapproved()
            self._check_only_a_rewind_repeats_a_tool()
            check_thread(chat, *(tab.finish().load() for tab in self.tabs))
            self._check_model_sees_the_transcript()

    def _text(self, turn):
        self.closed_gates.append(name := next(self.names))
        return TURNS[turn](name)

    def _post(self, body, if_busy):
        response = next(self.nodes).request(body, {"Prefer": "respond-async"}, if_busy=if_busy)
        note(f"#   -> {response.status_code} {response.text[:120]}")
        if response.status_code == 409 and if_busy == "reject":
            assert check_problem(response, 409)["code"] == "thread_busy"
            return
        assert response.status_code == 202, response.text
        self.posts.append((body, if_busy))

    def _command(self, kind, **fields):
        socket = next(self.nodes).socket
        command = socket.send(self.chat.command(kind, **fields))
        note(f"#   -> {socket.ack(command)}")
        self.commands.append((socket, command))

    def _knows_run(self, run_id):
        """A post that joined no run has no record to get, but it does have a stream."""
        path = f"{self.chat.path}/runs/{run_id}/events"
        with self.chat.server.http.stream("GET", path) as response:
            return response.status_code == 200

    def _stands_still(self):
        held, cancelled = map(self.chat.probe.values, ("held", "cancelled"))
        is_held = any(held.count(name) > cancelled.count(name) for name in self.closed_gates)
        return is_held or self.chat.view()["status"] != "running"

    def _decide_all_that_is_open(self):
        """Messages wait behind a pause, and each may bring another."""
        while (view := self.chat.settled())["status"] == "interrupted":
            check_agreement(self.chat)
            assert sorted(ids(view["interrupts"])) == sorted(ids(self.chat.approvals())) != []
            for interrupt in view["interrupts"]:
                self.chat.apply("approve", interruptId=interrupt["id"])
        assert (view["waiting"], view["interrupts"], view["activeRunId"]) == ([], [], None)

    def _check_commands(self):
        entered = fold(frame.event for frame in self.chat.log()).first_seen
        for socket, command in self.commands:
            ack = socket.final(command)
            assert socket.do(command)["status"] == ack["status"]
            assert ack.get("error", {}).get("code") != "internal_error", (command, ack)
            if "message" in command:
                assert (command["message"]["id"] in entered) == (ack["status"] == "applied"), ack
            if command["type"] == "withdraw" and ack["status"] == "applied":
                assert command["messageId"] not in entered

    def _check_runs(self):
        """A run fails only by its script, or as a rewind whose message an earlier one took away."""
        log = self.chat.log()
        for run in self.chat.runs():
            assert run["status"] not in ("queued", "running"), run
            assert run["attempts"] <= 1, run
            if error := run["error"]:
                assert error["code"] == "not_rewindable" or "(RuntimeError)" in error["message"]
                assert log[run["lastCursor"] - 1].event["type"] == "RUN_ERROR", run

    def _check_view_against_log(self):
        view, folded = self.chat.view(), fold(frame.event for frame in self.chat.log())
        assert shown(vars(folded)) == shown(view)
        assert folded.waiting == view["waiting"]
        assert len(set(ids(view["messages"]))) == len(view["messages"])

    def _check_nothing_acted_unapproved(self):
        decided = self.chat.approvals("decided")
        allowed = [(a["tool"], a["usedArgs"]) for a in decided if a["delivered"]]
        gated = ("pay",) if self.chat.agent in ("chat", "nested") else ("pay", "send_mail")
        for acted in (acted for acted in self.chat.probe.tools if acted[0] in gated):
            assert acted in allowed, f"{acted} has no approval of its own."
            allowed.remove(acted)

    def _check_only_a_rewind_repeats_a_tool(self):
        rewinds = sum(run["kind"] == "rewind" for run in self.chat.runs())
        keys = Counter(
            arguments["key"] for name, arguments in self.chat.probe.tools if name == "lookup"
        )
        assert max(keys.values(), default=0) <= 1 + rewinds, keys

    def _check_model_sees_the_transcript(self):
        given, transcript = self.chat.probe.inputs[-1], self.chat.view()["messages"][:-1]
        assert texts(given, "user") == texts(transcript, "user")
        assert tool_calls(given) == tool_calls(transcript)


@pytest.mark.parametrize("agent", [thorough("chat"), "nested", "batched", thorough("per_call")])
def test_any_order_of_sends_and_commands_leaves_the_thread_sound(cluster, judge, agent):
    @seed(f"{SEED} {agent}")
    def machine():
        return Conversation(cluster, judge, agent)

    # A race does not replay the same way twice, so shrinking would only mislead.
    run_state_machine_as_test(
        machine,
        settings=settings(
            max_examples=EXAMPLES,
            stateful_step_count=20,
            phases=[Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
