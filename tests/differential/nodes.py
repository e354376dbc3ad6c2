"""The body of a generated node: it records what it sees, and does the actions of its spec."""

from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langgraph.types import Command, interrupt

from tests.differential import deliberate
from tests.differential.agents import make_tools
from tests.differential.model import FAILING_TURN, Model, Verdict
from tests.differential.states import PRIVATE, VALUES, as_dict, describe, digest, without_edits
from tests.differential.world import PlannedError, invoke


def look(life, name, state):
    """Record the state as an effect, and give a word that depends on all of it."""
    state = without_edits(state)
    history = deliberate.comparable_history(state.pop("messages", []))
    seen = {"messages": history, **describe(state)}
    life.record(f"node {name}", seen)
    return digest(deliberate.surviving_a_kill(seen))


def begin_turn(life, state):
    """The first node sees the state that the last turn left, with its real types."""
    turn = life.world.turn
    turn.history = [message.model_copy(deep=True) for message in state["messages"]]
    turn.seen_edits = {"note": state.get("note") or ""}
    turn.seen_edits["account"] = getattr(state.get("account"), "name", "")
    look(life, "begin", state)


def node_body(life, name, spec):
    async def body(state):
        visit = Visit(life, name, as_dict(state))
        await life.point()
        for action in spec.get("does", []):
            await visit.do(action)
        await life.point()
        visit.fail(spec.get("trouble"))
        said = visit.update.get("messages", [])
        if not any(isinstance(message, RemoveMessage) for message in said):
            life.keep(visit.kept)
        life.world.turn.withdrawn += visit.withdrawn
        return Command(update=visit.update) if spec.get("command") else visit.update

    return body


class Visit:
    """One execution of a node. Each action is the method of its name, or else a write."""

    def __init__(self, life, name, state):
        self.life, self.name, self.history = life, name, state["messages"]
        self.word = f"{name} {look(life, name, state)}"
        # A question that told of an untracked value would change when an edit has it asked again.
        self.subject = f"{name} {digest(deliberate.comparable_history(self.history))}"
        self.update, self.kept, self.withdrawn = {}, [], []

    async def do(self, action):
        writes = {
            **dict.fromkeys(["total", "counter"], int(digest(self.word), 16) % 1000),
            "journal": [self.word],
            "untracked": f"{PRIVATE} {self.word}",
            "any": "the same from every writer",
            **dict.fromkeys(["last", "ephemeral", "topic", "topics"], self.word),
        }
        if action in writes:
            self.update[action] = writes[action]
        elif action in VALUES:
            self.update.setdefault("values", {})[action] = VALUES[action]
        else:
            await getattr(self, action)(Model(life=self.life, label=f"{self.name}.{action}"))

    def fail(self, trouble):
        world = self.life.world
        if trouble == "retried":
            world.fail_once(self.word)
        if trouble == "handled" or (trouble == "fatal" and len(world.turns) == FAILING_TURN):
            raise PlannedError("It cannot be done.")

    def say(self, *messages):
        self.update.setdefault("messages", []).extend(messages)

    async def reply(self, model):
        self.say(await invoke(model, self.history))

    async def rebuilt(self, model):
        self.say(AIMessage((await invoke(model, self.history)).text))

    async def unstreamed(self, model):
        await self.reply(model.with_config(tags=["nostream"]))

    async def whole(self, _):
        self.say(AIMessage(f"whole {self.word}"))

    async def pair(self, _):
        self.say(("assistant", f"pair {self.word}"))

    async def system(self, _):
        self.say(SystemMessage(f"system {self.word}"))

    async def hand_tool(self, model):
        model.script = [{"calls": ["look_up"]}]
        asking = await invoke(model, [*self.history, HumanMessage("Look it up.")])
        self.say(asking, await invoke(make_tools(self.life, [])[0], asking.tool_calls[0]))

    async def discard(self, model):
        await invoke(model, self.history)

    async def keep(self, model):
        self.kept.append((await invoke(model, self.history)).text)
        self.update["kept"] = self.kept[-1:]

    async def answer(self, model):
        self.kept.append(str(await invoke(model | StrOutputParser(), self.history)))
        self.update["answer"] = self.kept[-1]

    async def structured(self, model):
        verdict = await invoke(model.with_structured_output(Verdict), self.history)
        self.update["journal"] = [verdict.text]

    async def json_mode(self, model):
        """It is bound as `ChatOpenAI.with_structured_output` binds it."""
        described = {"kwargs": {"method": "json_schema"}, "schema": Verdict.model_json_schema()}
        bound = model.bind(response_format=Verdict, ls_structured_output_format=described)
        verdict = await invoke(bound | JsonOutputParser(), self.history)
        self.update["journal"] = [verdict["text"]]

    async def ask(self, _):
        self.update["journal"] = [interrupt(f"May {self.subject}?")]

    async def ask_user(self, _):
        self.say(HumanMessage(interrupt(f"What next, {self.subject}?")))

    async def trim(self, _):
        start = max(i for i, message in enumerate(self.history) if message.type == "human")
        self.say(*(RemoveMessage(message.id) for message in self.history[:start]))

    async def prompt(self, _):
        asked = next(message for message in reversed(self.history) if message.type == "human")
        self.say(HumanMessage(f"Answer briefly: {asked.text.strip()}", id=asked.id))

    async def rewrite(self, _):
        if reply := self._newest_reply():
            self.say(AIMessage(f"rewritten {self.word}", id=reply.id))

    async def withdraw(self, _):
        if reply := self._newest_reply():
            self.say(RemoveMessage(reply.id))
            self.withdrawn.append(reply.id)

    def _newest_reply(self):
        newest = self.history[-1]
        is_untouched = newest.id not in [
            getattr(m, "id", 0) for m in self.update.get("messages", [])
        ]
        return newest if newest.type == "ai" and not newest.tool_calls and is_untouched else None
