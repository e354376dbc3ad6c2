"""The strategy for specs. A spec is plain data, and stays one when a key or an item is left out.

    {"state": "pydantic",
     "steps": [{"kind": "node", "does": ["reply"], "trouble": "retried"}],
     "turns": [{"disturbances": [{"do": "kill", "at": 2}]}, {}]}

It avoids only what has no single result on LangGraph itself, such as two parallel writes of a plain
key, or a failure that cancels its siblings wherever they happen to be.
"""

from dataclasses import dataclass, replace

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

VALUES = [
    *("uuid", "set", "secret", "datetime", "decimal", "bytes", "enum"),
    *("model", "dataclass", "nan", "nul", "int_keys", "tuple", "deque"),
]
REPLIES = ["reply", "reply", "rebuilt", "whole", "pair", "unstreamed", "system", "hand_tool"]
UNSAID = ["discard", "structured", "json_mode"]
SHARED_WRITES = ["total", "journal", "topic", "topics"]
SOLE_WRITES = ["last", "ephemeral", "untracked", "counter", "any"]
QUESTIONS = ["ask", "ask_user"]
REVISIONS = ["trim", "rewrite", "withdraw", "prompt"]
TOOLS = ["look_up", "pay", "count", "broken", "flaky", "confirm", "delegate", "finish"]
FAULTS = [
    *("cut_text", "filtered", "cut_call", "filtered_call", "invalid"),
    *("same_ids", "fixed_id", "no_id", "error"),
]
MIDDLEWARE = [
    *("tool_limit", "tool_thread_limit", "model_limit", "pii", "summary", "model_retry"),
    *("fallback", "tool_retry", "tool_error", "approval", "todo", "context_editing"),
]
DISTURBANCES = [
    *("edit", "edit_account", "reconnect", "reload"),
    *("hand_over", "hand_over", "hurry", "kill", "crash", "crash"),
]
MAX_DEPTH = 2


@dataclass(frozen=True)
class Place:
    """Where a step stands, which limits what it may do."""

    depth: int = 0
    in_subgraph: bool = False
    is_parallel: bool = False
    is_blocking: bool = False
    """A plain function invokes the graph around it, so nothing may be async."""
    can_pause: bool = True

    def inside(self, **changes):
        return replace(self, depth=self.depth + 1, **changes)


def rarely(draw, one_in):
    return draw(st.sampled_from([False] * (one_in - 1) + [True]))


def one(draw, choices):
    return draw(st.sampled_from(choices))


def several(draw, choices, least, most):
    return [one(draw, choices) for _ in range(one(draw, range(least, most + 1)))]


def tidy(**fields):
    return {key: value for key, value in fields.items() if value}


def node(draw, place):
    trouble = one(draw, [None] * 5 + ["retried", "handled"])
    if not place.is_parallel and rarely(draw, 25):
        trouble = "fatal"
    cached = rarely(draw, 7)
    actions = [*REPLIES, *REPLIES, *UNSAID, *SHARED_WRITES]
    if not cached:  # Whether text that comes from a cache was ever streamed depends on a kill.
        actions += ["keep", *QUESTIONS] if place.can_pause else ["keep"]
    if not place.is_parallel:
        actions += [*SOLE_WRITES, "untracked", *several(draw, VALUES, 4, 4)]
    if not (place.is_parallel or place.in_subgraph or cached):
        actions += ["answer", *REVISIONS]
    return tidy(
        kind="node",
        does=list(dict.fromkeys(several(draw, actions, 1, 3))),
        sync=place.is_blocking or rarely(draw, 3),
        command=rarely(draw, 4),
        trouble=trouble,
        cached=cached,
        breakpoint=not (place.in_subgraph or place.is_parallel) and rarely(draw, 15),
    )


def script(draw, place, tools):
    """The replies that call tools. After them the model answers with text."""
    faults = [fault for fault in FAULTS if fault != "error" or not place.is_parallel]
    if place.depth > 1:  # Runwire asks again after only three cut calls in a turn.
        faults.remove("cut_call")
    return [
        tidy(
            calls=several(draw, tools, 1, 2),
            silent=rarely(draw, 2),
            fault=rarely(draw, 3) and one(draw, faults),
        )
        for _ in range(one(draw, [0, 1, 1, 2]))
    ]


def tools_for(place):
    return [tool for tool in TOOLS if tool != "confirm" or place.can_pause]


def agent(draw, place):
    choices = [name for name in MIDDLEWARE if name != "approval" or place.can_pause]
    replies = script(draw, place, tools_for(place))
    middleware = list(dict.fromkeys(several(draw, choices, 0, 3)))
    structured = one(draw, [None] * 6 + ["tool", "provider"])
    if structured == "provider" and place.is_parallel and any("fault" in r for r in replies):
        structured = None  # The reply would not parse, which fails the node.
    return tidy(kind="agent", script=replies, middleware=middleware, structured=structured)


def tool_loop(draw, place):
    return tidy(
        kind="tool_loop",
        script=script(draw, place, tools_for(place)),
        sync=place.is_blocking or rarely(draw, 3),
    )


def subgraph(draw, place):
    called = one(draw, [None, "sync"] if place.is_blocking else [None, None, "async", "sync"])
    # In a subgraph that starts over after a kill, one with a memory would remember the first try.
    may_remember = place.can_pause and not place.is_parallel
    memory = one(draw, [None, None, "none"] + (["own"] if may_remember else []))
    inner = place.inside(
        in_subgraph=True,
        is_blocking=place.is_blocking or called == "sync",
        can_pause=place.can_pause and memory != "none",
    )
    # LangGraph retries a subgraph with its own memory from an earlier turn's end, and loses a turn.
    trouble = one(draw, [None] * 6 + ["handled", None if memory == "own" else "retried"])
    return tidy(
        kind="subgraph",
        steps=[node(draw, inner)] if trouble else steps(draw, inner, 2),
        called=called,
        memory=memory,
        trouble=trouble,
        to_parent=not (called or trouble) and rarely(draw, 4),
        private=bool(called) and rarely(draw, 3),
    )


def parallel(draw, place):
    inner = place.inside(is_parallel=True)
    # A model and its tools are two steps, and another branch would write between them.
    branches = [steps(draw, inner, 2, [node, node, agent, subgraph]) for _ in range(2)]
    return tidy(kind="parallel", branches=branches, deferred=rarely(draw, 2))


def send(draw, place):
    targets = steps(draw, place.inside(is_parallel=True), 1, [node, node, agent, subgraph])
    return tidy(kind="send", steps=targets, command=rarely(draw, 3))


def loop(draw, place):
    return tidy(kind="loop", steps=steps(draw, place.inside(), 2), command=rarely(draw, 2))


def branch(draw, place):
    branches = [steps(draw, place.inside(), 1) for _ in range(2)]
    return tidy(kind="branch", branches=branches, command=rarely(draw, 2))


def steps(draw, place, most, kinds=None):
    if kinds is None:
        kinds = [node] * 5 + [agent, tool_loop, subgraph, subgraph, parallel, send, loop, branch]
    if place.depth >= MAX_DEPTH:
        kinds = [kind for kind in kinds if kind in (node, agent, tool_loop)]
    return [kind(draw, place) for kind in several(draw, kinds, 1, most)]


def turn(draw):
    return tidy(
        says=one(draw, [None, None, "the same", "mail ann@example.com ", "héllo 🙂"]),
        disturbances=[
            {"do": do, "at": one(draw, range(60))} for do in several(draw, DISTURBANCES, 0, 3)
        ],
        edit_after=rarely(draw, 5),
        edit_paused=rarely(draw, 5),
    )


def specs():
    return _specs().filter(lambda spec: str(spec).count("cut_call") <= 1)


@st.composite
def _specs(draw):
    turns = [turn(draw) for _ in range(one(draw, [2, 2, 3]))]
    if rarely(draw, 5):
        return {"agent": agent(draw, Place()), "turns": turns}
    return tidy(
        state=one(draw, [None, "dataclass", "pydantic"]),
        delta_messages=rarely(draw, 5),
        warm_cache=rarely(draw, 3),
        steps=steps(draw, Place(), 3),
        turns=turns,
    )


def features(value, key=""):
    """Yield a name for each choice in a spec, such as `trouble=retried`."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from features(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from features(item, key)
    elif key not in ("at", "do", "says"):
        yield key if value is True else f"{key}={value}"


def generate(count, seed_number):
    """Give that many specs. The same seed gives the same ones."""
    found = []
    while len(found) < count:
        found += _batch(f"{seed_number} {len(found)}")[2:]  # The first are the simplest of all.
    return found[:count]


def _batch(seed_text):
    """After ten examples, Hypothesis mostly gives near copies of those that it has."""
    found = []

    @seed(seed_text)
    @settings(
        max_examples=10,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(specs())
    def collect(spec):
        found.append(spec)

    collect()
    return found
