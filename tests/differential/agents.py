"""Tools, and `create_agent` with stock middleware."""

from typing import Annotated, NotRequired

from langchain.agents import AgentState, create_agent, middleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, StructuredTool, ToolException
from langgraph.types import Command, interrupt

from tests.differential.model import Model, Verdict
from tests.differential.states import Account, mix
from tests.differential.world import PlannedError, invoke, run_blocking

ADDRESS = "bob@example.com"
NO_DELAY = {"initial_delay": 0, "jitter": False}


class State(AgentState):
    total: Annotated[int, mix]


class RootState(State):
    note: NotRequired[str]
    account: NotRequired[Account]


def make_tools(life, script, is_retried=False):
    """Give the tools that a script calls."""

    async def look_up(text, call_id):
        return f"Found {text} of {ADDRESS}"

    async def pay(text, call_id):
        return f"Error: is only how the receipt for {text} begins"

    async def count(text, call_id):
        result = ToolMessage(f"Counted {text}", tool_call_id=call_id)
        return Command(update={"total": 1, "messages": [result]})

    async def broken(text, call_id):
        raise ToolException(f"No {text}")

    async def flaky(text, call_id):
        if is_retried:
            # A call that is made again after a kill must go the way that it went before.
            life.world.fail_once(text, life.world.turn.kills)
        return f"Got {text} at last"

    async def confirm(text, call_id):
        return interrupt(f"Confirm {text}?")

    async def delegate(text, call_id):
        helper = create_agent(Model(life=life, label="helper"))
        done = await invoke(helper, {"messages": [HumanMessage(text)]})
        return f"Heard that {done['messages'][-1].text}"

    async def finish(text, call_id):
        return f"Finished {text}"

    bodies = [look_up, pay, count, broken, flaky, confirm, delegate, finish]
    called = {"look_up", *(name for reply in script for name in reply.get("calls", []))}
    return [_tool(life, body) for body in bodies if body.__name__ in called]


def _tool(life, body):
    name = body.__name__

    async def run(text, call_id):
        life.record(f"tool {name}", text)
        await life.point()
        return await body(text, call_id)

    return StructuredTool(
        name=name,
        description=name,
        args_schema=_Arguments,
        func=lambda text, call_id: run_blocking(run(text, call_id)),
        coroutine=None if name in ("pay", "count") else run,
        handle_tool_error=True,
        return_direct=name == "finish",
    )


class _Arguments(Verdict):
    call_id: Annotated[str, InjectedToolCallId]


def make_middleware(life, label, name):
    makers = {
        "tool_limit": lambda: middleware.ToolCallLimitMiddleware(run_limit=1),
        "tool_thread_limit": lambda: middleware.ToolCallLimitMiddleware(
            tool_name="look_up", thread_limit=1
        ),
        "model_limit": lambda: middleware.ModelCallLimitMiddleware(run_limit=2),
        "pii": lambda: middleware.PIIMiddleware(
            "email", apply_to_output=True, apply_to_tool_results=True
        ),
        "summary": lambda: middleware.SummarizationMiddleware(
            Model(life=life, label=f"{label}.summary"),
            trigger=("messages", 5),
            keep=("messages", 2),
        ),
        "model_retry": lambda: middleware.ModelRetryMiddleware(max_retries=1, **NO_DELAY),
        "fallback": lambda: middleware.ModelFallbackMiddleware(
            Model(life=life, label=f"{label}.fallback")
        ),
        "tool_retry": lambda: middleware.ToolRetryMiddleware(retry_on=(PlannedError,), **NO_DELAY),
        "tool_error": lambda: middleware.ToolErrorMiddleware(lambda *_: "It failed."),
        "approval": lambda: middleware.HumanInTheLoopMiddleware({"pay": True, "look_up": True}),
        "todo": middleware.TodoListMiddleware,
        "context_editing": lambda: middleware.ContextEditingMiddleware(
            edits=[middleware.ClearToolUsesEdit(trigger=1, keep=1)]
        ),
    }
    return makers[name]()


def make_agent(life, label, spec, first=None):
    """`first` is the middleware with which a root agent begins each turn."""
    names = spec.get("middleware", [])
    tail = f" to {ADDRESS} now" if "pii" in names else ""
    formats = {"tool": ToolStrategy(Verdict), "provider": ProviderStrategy(Verdict)}
    return create_agent(
        Model(life=life, label=label, script=spec.get("script", []), tail=tail),
        make_tools(life, spec.get("script", []), is_retried="tool_retry" in names),
        system_prompt="Be brief.",
        middleware=[*filter(None, [first]), *(make_middleware(life, label, n) for n in names)],
        response_format=formats.get(spec.get("structured")),
        state_schema=RootState if first else State,
    )
