"""Whatever people decide, retry and post, the graph does just what a model of the rules says.

Each move waits for the thread to stand still, so the model is exact and a seed repeats its walk.
`test_state_machine.py` has the races, and the variables for a longer hunt.
"""

import copy
import itertools
import os
import random
from collections import Counter

import pytest

from tests.faults import shop
from tests.support.checks import check_thread
from tests.support.events import ids, marks, outcome, texts
from tests.support.judge import user
from tests.support.postgres import create_database
from tests.support.script import call, script
from tests.support.server import Server
from tests.support.thorough import thorough

EXAMPLES = int(os.environ.get("STATE_MACHINE_EXAMPLES", "3"))
SEED = int(os.environ.get("STATE_MACHINE_SEED", "1"))
MOVES = 30

# A step is one reply of the model. It may have a `refund` beside its other call.
STEPS = ["refund", "wire", "buy", "ship", "book", "sign", "model fails"]


class Expected:
    """What must have run. A turn is a generator, which yields where the thread stands still."""

    def __init__(self):
        self.acts, self.model_calls, self.messages, self.todos = Counter(), 0, [], []
        self.audit = []
        """`(question, verdict, outcome)` for each question that is settled."""
        self.ending = self.question = self._turn = None

    def begin(self, message, steps):
        self.messages.append(message["content"])
        self._turn = self._take_turn(steps)
        self.go_on(None)

    def go_on(self, move):
        self.ending, self.question = self._turn.send(move)

    def _take_turn(self, steps):
        for step, name, with_refund in steps:
            self.model_calls += 1
            if step == "model fails":
                while (yield "error", None) != "mended":
                    self.model_calls += 1
                self.model_calls += 1
            if step == "sign":
                yield from self._ask_and_act(step, name)
            if with_refund:
                self.acts["refund", name, None] += 1
            if step in ("wire", "buy", "book"):
                yield from self._ask_and_act(step, name)
            elif step == "ship":
                yield from self._fail_then_act(step, name)
        self.model_calls += 1
        yield "success", None

    def _fail_then_act(self, step, name):
        while (yield "error", None) != "mended":
            pass
        self.acts[step, name, None] += 1

    def _ask_and_act(self, step, name):
        details = {"price": shop.FIRST_PRICE} if step == "buy" else {}
        asked = shop.question(step, name, **details)
        while (move := (yield "interrupt", asked)) == "changed":
            self.audit.append((asked, "approved", "question_changed"))
            asked = asked | {"price": asked["price"] + 1}
        if move == "stop" or (move, step) == ("deny", "sign"):
            self.audit.append((asked, "denied" if move == "deny" else None, "turn_ended"))
            yield "cancelled", None
        if move == "deny":
            self.audit.append((asked, "denied", "call_skipped"))
            return
        self.audit.append((asked, "approved", "delivered"))
        if step == "book":
            yield from self._fail_then_act(step, name)
        else:
            price = asked["price"] + 1 if move == "waived" else asked.get("price")
            self.acts[step, name, price] += 1


class Tab:
    """It holds the thread as it was at its own last post, and changes only its own fields."""

    def __init__(self, name, says_cursor):
        self.name, self.says_cursor = name, says_cursor
        self.messages, self.todos, self.cursor = [], [], 0

    def catch_up(self, view):
        self.messages, self.cursor = view["messages"], view["cursor"]
        self.todos = copy.deepcopy(view["state"].get("todos", []))

    def up_to_its_last_question(self):
        last = max(i for i, message in enumerate(self.messages) if message["role"] == "user")
        return self.messages[: last + 1]


class Walk:
    def __init__(self, chat, rng):
        self.chat, self.rng, self.expected = chat, rng, Expected()
        self.tabs = [Tab(name, says_cursor=rng.random() < 0.5) for name in "ab"]
        self.names = (f"n{number}" for number in itertools.count())
        self.failed_turns = set()
        """The messages whose turns were left failed."""

    def take(self, moves):
        self.send(self.tabs[0])
        self.tabs[1].catch_up(self.chat.view())
        for _ in range(moves):
            move, tab = self.rng.choice(self._moves()), self.rng.choice(self.tabs)
            print(f"After {self.expected.ending}: {move.__name__}, in tab {tab.name}")
            move(tab)
            self.check()

    def _moves(self):
        always = [self.post_again, self.retry, self.reload]
        if self.expected.ending == "interrupt":
            changes = [self.approve_as_price_moves] * 6 if "price" in self.expected.question else []
            return [*always, *[self.approve, self.deny] * 3, *changes, self.stop]
        if self.expected.ending == "error":
            return [*always, *[self.post_again, self.retry] * 2, self.send]
        return [*always, *[self.post_again] * 2, *[self.send] * 5]

    def send(self, tab):
        rng, steps = self.rng, []
        for step in rng.choices(STEPS, k=rng.choice([0, 1, 2, 2])):
            with_refund = step in ("refund", "sign", "model fails") or rng.random() < 0.6
            steps.append((step, next(self.names), with_refund))
        message = user(script(*map(_reply, steps), f"Done with {next(self.names)}."))
        print(f"  {steps}")
        if self.expected.ending == "error":
            self.failed_turns.add(self.expected.messages[-1])
        self.expected.begin(message, steps)
        assert self._post(tab, [*tab.messages, message]) == self.expected.ending

    def post_again(self, tab):
        """A stock client's Regenerate, or its retry: the history without its last answer."""
        expected, history = self.expected, tab.up_to_its_last_question()
        is_newest = history[-1]["content"] == expected.messages[-1]
        if is_newest and expected.ending == "error":
            expected.go_on(self._perhaps_mend())
        elif is_newest and expected.ending == "success":
            expected.model_calls += 1
        # An edit would have the paused step ask again, which is `test_edit_state.py`'s subject.
        ending = self._post(tab, history, edits=expected.ending != "interrupt")
        if is_newest and expected.ending != "cancelled":
            assert ending == expected.ending
        elif history[-1]["content"] in self.failed_turns:
            assert ending != "success"

    def retry(self, _):
        if self.expected.ending == "error":
            self.expected.go_on(self._perhaps_mend())
            self.chat.apply("retry")
        else:
            code = "thread_busy" if self.expected.ending == "interrupt" else "nothing_to_retry"
            assert self.chat.refuse("retry")["code"] == code

    def reload(self, tab):
        restated = [frame.event for frame in self.chat.feed(follow=False).finish()]
        if self.chat.runs()[-1]["status"] == "failed":
            assert outcome(restated) == "cancelled"
            assert marks(restated[-1])["error"]["code"] == "agent_error"
        tab.catch_up(self.chat.view())

    def approve(self, _):
        self._decide("approve", "approve")

    def deny(self, _):
        self._decide("deny", "deny")

    def approve_as_price_moves(self, _):
        asked, waives = self.expected.question, self.rng.random() < 0.3
        shop.set_price(self.chat.probe, asked["name"], asked["price"] + 1)
        old_id = self._decide("waived" if waives else "changed", "approve", evenIfChanged=waives)
        if not waives:
            previous = marks(self.chat.settled()["interrupts"][0])["previous"]
            assert (previous["id"], previous["question"]) == (old_id, asked)

    def stop(self, _):
        self.expected.go_on("stop")
        self.chat.apply("stop")

    def _decide(self, move, kind, **fields):
        [interrupt_id] = ids(self.chat.view()["interrupts"])
        self.expected.go_on(move)
        self.chat.apply(kind, interruptId=interrupt_id, **fields)
        return interrupt_id

    def _perhaps_mend(self):
        if self.rng.random() < 0.25:
            return "still broken"
        shop.mend(self.chat.probe, self.chat.probe.values("failure")[-1])
        return "mended"

    def _post(self, tab, messages, edits=True):
        held = copy.deepcopy(tab.todos)
        if edits:
            self._edit_todos(tab)
        is_repost = (
            messages[-1] in tab.messages and messages[-1]["content"] in self.expected.messages[-1:]
        )
        if is_repost and tab.todos == held and not tab.says_cursor:
            # Lacking one edit that left no message, it would look like the tab that puts it back.
            tab.todos = copy.deepcopy(self.expected.todos)
        query = {"state_cursor": tab.cursor} if tab.says_cursor else {}
        frames = self.chat.post(self.chat.body(*messages, state={"todos": tab.todos}), **query)
        events = [frame.event for frame in frames.finish()]
        tab.catch_up(self.chat.settled())
        return outcome(events)

    def _edit_todos(self, tab):
        """Only a cursor tells a value that was put back from one that was never seen to change."""
        if tab.todos and self.rng.random() < 0.7:
            todo = self.rng.choice(tab.todos)
            todo[tab.name] = not todo[tab.name] if tab.says_cursor else True
            standing = next(one for one in self.expected.todos if one["id"] == todo["id"])
            standing[tab.name] = todo[tab.name]
        if not tab.todos or self.rng.random() < 0.5:
            tab.todos.append({"id": next(self.names), "a": False, "b": False})
            self.expected.todos.append(dict(tab.todos[-1]))

    def check(self):
        chat, expected, view = self.chat, self.expected, self.chat.settled()
        acts = [(act["step"], act["name"], act.get("price")) for act in chat.probe.values("act")]
        assert Counter(acts) == expected.acts
        assert len(chat.probe.inputs) == expected.model_calls
        assert texts(view["messages"], "user") == expected.messages
        assert _by_id(view["state"]["todos"]) == _by_id(expected.todos)
        asked = [record["question"] for record in chat.approvals()]
        assert asked == ([expected.question] if expected.question else [])
        audit = sorted(chat.approvals("decided"), key=lambda record: record["createdAt"])
        assert [(r["question"], r["verdict"], r["outcome"]) for r in audit] == expected.audit
        assert all(r["delivered"] == (r["outcome"] == "delivered") for r in audit)
        last = [run for run in chat.runs() if run["kind"] != "edit"][-1]
        logged = chat.run_events(last["id"]).finish()
        assert outcome([logged[-1].event]) == expected.ending


def _reply(planned):
    step, name, with_refund = planned
    text = {"sign": shop.signing(name), "model fails": shop.failing(name)}.get(step, "On it.")
    calls = [call("refund", name=name)] if with_refund else []
    if step in ("wire", "buy", "ship", "book"):
        calls.append(call(step, name=name))
    return [text, *calls]


def _by_id(todos):
    return sorted(todos, key=lambda todo: todo["id"])


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory):
    graphs = [f"{name}=tests.faults.graphs:{name}" for name in ("shop", "shop_inside")]
    with Server(graphs, create_database(postgres), tmp_path_factory.mktemp("shop")) as server:
        yield server


@pytest.mark.parametrize("example", range(EXAMPLES))
@pytest.mark.parametrize("agent", ["shop", thorough("shop_inside")])
def test_the_graph_does_only_what_the_rules_say(new_chat, server, agent, example):
    chat = new_chat(agent, server)
    walk = Walk(chat, random.Random(f"{SEED} {agent} {example}"))

    walk.take(MOVES)

    # The stock client holds on to an interrupt until a RUN_FINISHED, even past a RUN_ERROR.
    chat.apply("stop")
    chat.say("Thanks.")
    check_thread(chat)
    assert _by_id(chat.probe.values("state")[-1]["todos"]) == _by_id(walk.expected.todos)
