"""Side effects that a repeated tool call does not make again.

Invariant: an effect is recorded as started before it begins, and its result before the tool
returns, both under the run's fence. So a repeat finds nothing, the result, or an honest doubt.
"""

import asyncio
import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextvars import ContextVar
from typing import Any, Literal, ParamSpec, TypeVar, cast

from langchain_core.tools import InjectedToolArg
from langgraph.config import get_config
from langgraph.types import interrupt

from runwire.engine.serde import SERDE
from runwire.errors import LeaseLost, RunwireError
from runwire.store import effects
from runwire.store.database import Database, Row
from runwire.store.runs import Lease
from runwire_protocol.values import digest, to_json

P = ParamSpec("P")
T = TypeVar("T")

CONFIG_KEY = "__runwire_effects"
NOT_REPEATED = (
    "The server was interrupted during this call, so it may or may not have taken effect. "
    "A person chose not to repeat it."
)
_ANSWER_SCHEMA = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
    "additionalProperties": False,
}
_INJECTED_NAMES = frozenset({"self", "config", "runtime", "state", "store", "callbacks", "writer"})
_key_of_effect: ContextVar[str | None] = ContextVar("runwire_effect", default=None)


class Effects:
    """A run's way to its thread's record. It travels in the graph's config."""

    def __init__(self, db: Database, lease: Lease, on_lost: Callable[[], None]) -> None:
        self._db, self._lease, self._on_lost = db, lease, on_lost
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()

    async def find(self, key: str) -> Row:
        found = await effects.find(self._db, self._lease.thread_id, key)
        return found or {"tries": 0, "result_type": None}

    async def record(self, key: str, tries: int, result: tuple[str, bytes] | None = None) -> None:
        try:
            await effects.record(self._db, self._lease, key, tries, result)
        except LeaseLost:
            self._on_lost()
            raise asyncio.CancelledError from None

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Run `work` on the server's loop, from a tool's thread."""
        if threading.get_ident() == self._thread:
            work.close()
            raise RunwireError("Async code must call an `async def` under `once`, not a `def`.")
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


def idempotency_key() -> str:
    """Give a key for the running tool call or node, which is the same whenever it runs again."""
    if key := _key_of_effect.get():
        return key
    try:
        config = get_config()
    except RuntimeError:
        raise RunwireError("idempotency_key() works only inside a tool or a node.") from None
    metadata = config.get("metadata", {})
    place = [metadata.get("langgraph_checkpoint_ns"), metadata.get("lc_tool_call_id")]
    return digest(to_json([config["configurable"].get("thread_id"), *place]))


def once(*, if_unsure: Literal["retry", "ask"]) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Record what a function returns, and give that again if its tool call or node is repeated.

    If the worker died after the function began and before its result was recorded, nobody knows
    whether it took effect. `"retry"` then calls it again, under the same `idempotency_key()`.
    `"ask"` pauses the run until a person decides. Outside Runwire the function is simply called.
    """
    if if_unsure not in ("retry", "ask"):
        raise RunwireError('`if_unsure` is "retry" or "ask".')

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        wrap = _around_async if inspect.iscoroutinefunction(function) else _around_sync
        return cast(Callable[P, T], functools.wraps(function)(wrap(function, if_unsure == "ask")))

    return decorate


def _around_async(function: Callable[..., Any], asks: bool) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (ledger := _ledger()) is None:
            return await function(*args, **kwargs)
        with _effect(function, args, kwargs) as key:
            past = await ledger.find(key)
            if known := _known_result(function, past, asks):
                return known[0]
            await ledger.record(key, past["tries"] + 1)
            try:
                result = await function(*args, **kwargs)
            except Exception:
                await ledger.record(key, past["tries"])
                raise
            await ledger.record(key, past["tries"] + 1, SERDE.dumps_typed(result))
            return result

    return wrapper


def _around_sync(function: Callable[..., Any], asks: bool) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (ledger := _ledger()) is None:
            return function(*args, **kwargs)
        with _effect(function, args, kwargs) as key:
            past = ledger.wait(ledger.find(key))
            if known := _known_result(function, past, asks):
                return known[0]
            ledger.wait(ledger.record(key, past["tries"] + 1))
            try:
                result = function(*args, **kwargs)
            except Exception:
                ledger.wait(ledger.record(key, past["tries"]))
                raise
            ledger.wait(ledger.record(key, past["tries"] + 1, SERDE.dumps_typed(result)))
            return result

    return wrapper


def _ledger() -> Effects | None:
    with contextlib.suppress(RuntimeError):
        return get_config()["configurable"].get(CONFIG_KEY)
    return None


@contextlib.contextmanager
def _effect(function: Callable[..., Any], args: Any, kwargs: Any) -> Iterator[str]:
    """Name an effect by its place in the run, its function and the arguments that it was given."""
    signature = inspect.signature(function)
    given = {
        name: value
        for name, value in signature.bind(*args, **kwargs).arguments.items()
        if not _is_injected(signature.parameters[name], value)
    }
    key = digest([idempotency_key(), function.__qualname__, to_json(given)])
    token = _key_of_effect.set(key)
    try:
        yield key
    finally:
        _key_of_effect.reset(token)


def _is_injected(parameter: inspect.Parameter, value: object) -> bool:
    """What LangGraph passes in may differ from one attempt to the next."""
    if parameter.name in _INJECTED_NAMES and not isinstance(value, str | int | float):
        return True
    marks = getattr(parameter.annotation, "__metadata__", ())
    kinds = [mark if isinstance(mark, type) else type(mark) for mark in marks]
    return type(value).__module__.startswith("langgraph.") or any(
        issubclass(kind, InjectedToolArg) for kind in kinds
    )


def _known_result(function: Callable[..., Any], past: Row, asks: bool) -> tuple[Any] | None:
    """Give the result to return without calling the function, if there is one."""
    recorded = past["result_type"] is not None
    question = {
        "reason": "runwire:unsure",
        "message": f"{function.__name__} was interrupted and may have taken effect. Run it again?",
        "idempotencyKey": idempotency_key(),
    }
    # One question for each try that was never seen to end. Those already answered do not pause.
    for _ in range(past["tries"] - recorded if asks else 0):
        if not interrupt(question, response_schema=_ANSWER_SCHEMA)["approved"]:
            return (NOT_REPEATED,)
    return (SERDE.loads_typed((past["result_type"], past["result"])),) if recorded else None
