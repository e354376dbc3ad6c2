"""Five places where a run must have a say, and LangGraph offers no way in.

Each is wrapped once for the process. A wrapper does nothing more than the original unless it
is called inside a run, so a graph that runs outside Runwire is not affected.
`tests/engine/internals/test_hooks.py` fails when an upgrade changes what they rely on.
"""

import functools
import sys
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple, Protocol

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt
from pydantic import TypeAdapter

from runwire.engine.internals.private import (
    PregelLoop,
    PregelScratchpad,
    caller_of,
    runner,
    skip_checkpoint_wait,
)
from runwire.engine.internals.siblings import Siblings
from runwire.engine.memory.store import running_memory
from runwire.engine.tools.finished_calls import FinishedCalls

CONFIG_KEY = "__runwire_listener"
FAILURE_PATIENCE_SECONDS = 5
"""How long a node that has failed waits for the other nodes of its step."""


class Asking(NamedTuple):
    """One call of `interrupt()`."""

    question: Any
    validator: TypeAdapter[Any] | None
    """What LangGraph will hold the answer to."""
    attempt: object
    """The same for all calls of a task, until the task is tried again."""
    answers: list[Any]
    """It returns the item at the index that the listener gives, or pauses if there is none."""
    schema: Any = None
    """Its `response_schema`."""


class Listener(Protocol):
    @property
    def finished_calls(self) -> FinishedCalls: ...

    def answer_index(self, asking: Asking) -> int | None:
        """`None` leaves the answer to LangGraph."""

    def before_step(self, loop: PregelLoop) -> None: ...

    def step_began(self, loop: PregelLoop) -> None: ...


class SkipCall(BaseException):
    """Raised as a tool starts, to give its caller this text in place of a result."""


class _Refusal(str):
    """What a skipped tool gives to code that runs it by hand, which may go on to test it."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return False


def _listener(config: Mapping[str, Any]) -> Listener | None:
    listener: Listener | None = config.get("configurable", {}).get(CONFIG_KEY)
    return listener


def _hear_questions() -> None:
    """`interrupt()` tells nobody its value when it has an answer, so that is read off its frame."""
    slot = vars(PregelScratchpad)["interrupt_counter"]

    def next_index(scratchpad: Any) -> int:
        counter, caller = slot.__get__(scratchpad), sys._getframe(1)
        index = None
        if caller.f_code is interrupt.__code__ and (listener := _listener(get_config())):
            given = caller.f_locals
            value, schema = given["value"], given["response_schema"]
            asking = Asking(value, given["adapter"], counter, scratchpad.resume, schema)
            index = listener.answer_index(asking)
        return int(counter()) if index is None else index

    PregelScratchpad.interrupt_counter = property(  # type: ignore[assignment]
        lambda scratchpad: functools.partial(next_index, scratchpad), slot.__set__
    )


def _hear_steps() -> None:
    tick = PregelLoop.tick

    @functools.wraps(tick)
    def heard(loop: PregelLoop) -> bool:
        if memory := running_memory(loop.store):
            # A loop knows only the store that it inherits. Its caller is the graph itself.
            memory.adopt(getattr(sys._getframe(1).f_locals.get("self"), "store", None))
        if (listener := _listener(loop.config)) is None:
            return tick(loop)
        skip_checkpoint_wait(loop)
        listener.before_step(loop)
        if has_tasks := tick(loop):
            listener.step_began(loop)
        return has_tasks

    PregelLoop.tick = heard  # type: ignore[method-assign, assignment]


def _let_siblings_finish() -> None:
    run_task, siblings = runner.arun_with_retry, Siblings(FAILURE_PATIENCE_SECONDS)

    @functools.wraps(run_task)
    async def patient(task: Any, *args: Any, **kwargs: Any) -> Any:
        if (listener := _listener(task.config)) is None:
            return await run_task(task, *args, **kwargs)
        namespace = task.config["configurable"]["checkpoint_ns"].rpartition("|")[0]
        # A `@task` is no sibling of the code that waits for it.
        step = id(listener), namespace, caller_of(task)
        async with siblings.among(step, passing=GraphBubbleUp):
            return await run_task(task, *args, **kwargs)

    runner.arun_with_retry = patient


def _remember_calls() -> None:
    run_one, arun_one = ToolNode._run_one, ToolNode._arun_one

    @functools.wraps(run_one)
    def remembered(node: ToolNode, call: Any, input_type: Any, runtime: Any) -> Any:
        make = functools.partial(run_one, node, call, input_type, runtime)
        listener = _listener(runtime.config)
        return listener.finished_calls.run(call, runtime.config, make) if listener else make()

    @functools.wraps(arun_one)
    def aremembered(node: ToolNode, call: Any, input_type: Any, runtime: Any) -> Awaitable[Any]:
        make = functools.partial(arun_one, node, call, input_type, runtime)
        listener = _listener(runtime.config)
        return listener.finished_calls.arun(call, runtime.config, make) if listener else make()

    ToolNode._run_one = remembered  # type: ignore[method-assign, assignment]
    ToolNode._arun_one = aremembered  # type: ignore[method-assign, assignment]


def _allow_skipping() -> None:
    run: Callable[..., Any] = BaseTool.run
    arun: Callable[..., Awaitable[Any]] = BaseTool.arun

    def result(tool: BaseTool, skip: SkipCall, call_id: str | None) -> ToolMessage | str:
        if call_id is None:
            return _Refusal(skip)
        return ToolMessage(str(skip), tool_call_id=call_id, name=tool.name, status="error")

    @functools.wraps(run)
    def skippable(tool: BaseTool, *args: Any, **kwargs: Any) -> Any:
        try:
            return run(tool, *args, **kwargs)
        except SkipCall as skip:
            return result(tool, skip, kwargs.get("tool_call_id"))

    @functools.wraps(arun)
    async def askippable(tool: BaseTool, *args: Any, **kwargs: Any) -> Any:
        try:
            return await arun(tool, *args, **kwargs)
        except SkipCall as skip:
            return result(tool, skip, kwargs.get("tool_call_id"))

    BaseTool.run = skippable  # type: ignore[method-assign, assignment]
    BaseTool.arun = askippable  # type: ignore[method-assign, assignment]


@functools.cache
def install() -> None:
    _hear_questions()
    _hear_steps()
    _let_siblings_finish()
    _remember_calls()
    _allow_skipping()
