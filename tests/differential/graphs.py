"""The real LangGraph graph of a spec. Both sides run what this one builder makes."""

import itertools

from langchain.agents.middleware import before_agent
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import END, START, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import CachePolicy, Command, RetryPolicy, Send

from tests.differential import deliberate
from tests.differential.agents import make_agent, make_tools
from tests.differential.model import Model
from tests.differential.nodes import begin_turn, look, node_body
from tests.differential.states import ACCOUNT, MERGED_KEYS, RETURNED_KEYS, as_dict, state_class
from tests.differential.world import PlannedError, as_function, invoke, run_blocking

LOOK = "Only look."
"""A last turn with this text ends at once, having seen the state that the others left."""
RETRY = RetryPolicy(initial_interval=0, jitter=False, max_attempts=9, retry_on=PlannedError)
CHECKPOINTERS = {None: None, "own": True, "none": False}


def texts_of(spec):
    turns = enumerate(spec.get("turns", []))
    return [*(turn.get("says", f"turn {number}") for number, turn in turns), LOOK]


def build(spec, life):
    def begin(state):
        state = as_dict(state)
        begin_turn(life, state)
        first = {} if state.get("account") else {"account": ACCOUNT, "note": ""}
        return state["messages"][-1].text == LOOK, first

    @before_agent(can_jump_to=["end"])
    def begin_agent(state, runtime):
        only_looks, update = begin(state)
        return {**update, "jump_to": "end"} if only_looks else update

    def begin_graph(state):
        only_looks, update = begin(state)
        update["turn"] = as_dict(state).get("turn", 0) + 1
        return Command(update=update, goto=END if only_looks else entry)

    if "agent" in spec:
        return make_agent(life, "agent", spec["agent"], begin_agent)
    builder = Builder(spec, life, itertools.count(1))
    entry, _ = builder.chain(spec.get("steps", []))
    builder.graph.add_node("begin", begin_graph).add_edge(START, "begin")
    return builder.graph.compile(cache=life.world.cache, interrupt_before=builder.breakpoints)


def question_in(state):
    return [m.text for m in as_dict(state)["messages"] if m.type == "human"][-1]


class Builder:
    """Each kind of step is a method, which gives the names of its first and last nodes."""

    def __init__(self, spec, life, numbers, returns=None, is_parallel=False):
        self._spec, self._life, self._numbers = spec, life, numbers
        self._is_parallel = is_parallel
        kind = spec.get("state"), spec.get("delta_messages", False)
        output = state_class(*kind, returns) if returns else None
        self.graph = StateGraph(state_class(*kind), output_schema=output)
        self.breakpoints = []

    def chain(self, steps):
        ends = [self._step(step) for step in steps] or [(self._junction(),) * 2]
        for (_, last), (first, _) in itertools.pairwise(ends):
            self.graph.add_edge(last, first)
        return ends[0][0], ends[-1][1]

    def _step(self, step):
        kind = step["kind"]
        return getattr(self, kind)(f"{kind}{next(self._numbers)}", step)

    def _junction(self, body=lambda state: None, **options):
        name = f"junction{next(self._numbers)}"
        self.graph.add_node(name, body, **options)
        return name

    def _router(self, choose, step, update=lambda state: None):
        def command(state):
            return Command(goto=choose(as_dict(state)), update=update(as_dict(state)))

        if step.get("command"):
            return self._junction(command)
        name = self._junction(lambda state: update(as_dict(state)))
        self.graph.add_conditional_edges(name, lambda state: choose(as_dict(state)))
        return name

    def _side_by_side(self, branches):
        was_parallel, self._is_parallel = self._is_parallel, True
        ends = [self.chain(steps) for steps in branches]
        self._is_parallel = was_parallel
        return ends

    def _add(self, name, action, trouble, **options):
        """Add a node with what catches its failure. A handler follows none of its edges."""

        def apologise(state):
            word = deliberate.handled_once(
                self._life.world, lambda: look(self._life, f"{name}.handler", as_dict(state))
            )
            return Command(update={"messages": [AIMessage(f"sorry {word}")]}, goto=after)

        if trouble != "handled":
            retry = RETRY if trouble == "retried" else None
            self.graph.add_node(name, action, retry_policy=retry, **options)
            return name, name
        after = self._junction()
        self.graph.add_node(name, action, error_handler=apologise, **options).add_edge(name, after)
        return name, after

    def node(self, name, step):
        body = as_function(node_body(self._life, name, step), step.get("sync"))
        policy = CachePolicy(key_func=lambda state: f"{name} {question_in(state)}")
        if step.get("breakpoint"):
            self.breakpoints.append(name)
        cache_policy = policy if step.get("cached") else None
        return self._add(name, body, step.get("trouble"), cache_policy=cache_policy)

    def agent(self, name, step):
        return self._add(name, make_agent(self._life, name, step), None)

    def tool_loop(self, name, step):
        model = Model(life=self._life, label=name, script=step.get("script", []))

        async def call_model(state):
            return {"messages": [await invoke(model, as_dict(state)["messages"])]}

        tools, after = f"{name}_tools", self._junction()
        self.graph.add_node(name, as_function(call_model, step.get("sync")))
        self.graph.add_node(tools, ToolNode(make_tools(self._life, model.script)))
        self.graph.add_conditional_edges(name, tools_condition, {"tools": tools, END: after})
        self.graph.add_edge(tools, name)
        return name, after

    def subgraph(self, name, step):
        trouble = step.get("trouble")
        name = f"{name}_forgetful" if step.get("memory") == "none" else name
        name = f"{name}_{trouble}" if trouble else name
        after = self._junction() if step.get("to_parent") else None
        inner = self._compile_inner(step, after)

        async def call(graph, state):
            state = as_dict(state)
            word = look(self._life, name, state)
            history = [HumanMessage(word)] if step.get("private") else state["messages"]
            done = await invoke(graph, {"messages": history, "turn": state.get("turn", 0)})
            await self._life.point()
            said = [] if step.get("private") else done["messages"]
            return {"messages": said, "total": done["total"], "kept": done["kept"]}

        # LangGraph finds a subgraph only if the node's own function names it.
        async def call_async(state):
            return await call(inner, state)

        def call_sync(state):
            return run_blocking(call(inner, state))

        action = {None: inner, "async": call_async, "sync": call_sync}[step.get("called")]
        first, last = self._add(name, action, trouble)
        return first, after or last

    def _compile_inner(self, step, parent_goto):
        def leave(state):
            update = {key: as_dict(state)[key] for key in ("messages", "kept")}
            return Command(graph=Command.PARENT, goto=parent_goto, update=update)

        returns = MERGED_KEYS if self._is_parallel else RETURNED_KEYS
        inner = Builder(self._spec, self._life, self._numbers, returns, self._is_parallel)
        first, last = inner.chain(step.get("steps", []))
        inner.graph.add_edge(START, first)
        if trouble := step.get("trouble"):
            failing = node_body(self._life, f"{first}.end", {"does": ["reply"], "trouble": trouble})
            inner.graph.add_edge(last, inner._junction(as_function(failing, sync=True)))
        elif parent_goto:
            inner.graph.add_edge(last, inner._junction(leave))
        return inner.graph.compile(checkpointer=CHECKPOINTERS[step.get("memory")])

    def parallel(self, name, step):
        fork, join = self._junction(), self._junction(defer=step.get("deferred", False))
        ends = self._side_by_side(step.get("branches") or [[]])
        for first, last in ends:
            self.graph.add_edge(fork, first)
            if step.get("deferred"):
                self.graph.add_edge(last, join)
        if not step.get("deferred"):
            self.graph.add_edge([last for _, last in ends], join)
        return fork, join

    def send(self, name, step):
        def sends(state):
            word = f"{name} of turn {state.get('turn')} after {len(state['messages'])}"
            tasks = [HumanMessage(f"{word}, part {part}") for part in range(2)]
            return [Send(first, {"messages": [task], "turn": state.get("turn")}) for task in tasks]

        ((first, last),) = self._side_by_side([step.get("steps", [])])
        join = self._junction()
        self.graph.add_edge(last, join)
        return self._router(sends, step), join

    def loop(self, name, step):
        def count(state):
            return {"laps": {name: state.get("laps", {}).get(name, 0) + 1}}

        first, last = self.chain(step.get("steps", []))
        counter, after = self._junction(lambda state: count(as_dict(state))), self._junction()
        router = self._router(lambda state: first if state["laps"][name] % 2 else after, step)
        self.graph.add_edge(last, counter).add_edge(counter, router)
        return first, after

    def branch(self, name, step):
        def choose(state):
            return ends[state.get("turn", 0) % len(ends)][0]

        ends, after = (
            [self.chain(steps) for steps in step.get("branches") or [[]]],
            self._junction(),
        )
        for _, last in ends:
            self.graph.add_edge(last, after)
        return self._router(choose, step, lambda state: {"total": 7}), after
