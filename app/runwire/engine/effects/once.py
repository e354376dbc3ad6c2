"""Side effects that a repeated tool call does not make again.

Invariant: an effect is recorded as started before it begins, and its result before the tool
returns, both under the run's fence. So a repeat finds no record, or the result, or a start with
no end, after which nobody knows whether the effect took place.
"""

import asyncio
import contextlib
import functools
import inspect
import logging
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, ParamSpec, TypeVar, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.config import get_config
from langgraph.types import interrupt

from runwire.engine.effects.calls import Call, Key, call_by_arguments, call_by_key
from runwire.engine.effects.keys import Attempt
from runwire.engine.effects.scopes import Scope, Scopes
from runwire.engine.internals.callbacks import tool_node_call_id
from runwire.engine.internals.configs import attempt_of
from runwire.engine.internals.namespaces import task_namespace_in
from runwire.engine.serde import SERDE, Typed, Unstorable, dump, load
from runwire.errors import LeaseLost, RunwireError
from runwire.store import effects
from runwire.store.database import Database
from runwire.store.leases import Lease
from runwire.store.remedies import DatabaseError
from runwire_protocol.values import digest, to_json

logger = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

CONFIG_KEY = "__runwire_effects"
NOT_REPEATED = (
    "The server was interrupted during this call, so it may or may not have taken effect. "
    "A person chose not to repeat it."
)
_NOT_STORED = "unstorable"
_ANSWER_SCHEMA = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
    "additionalProperties": False,
}
_running: ContextVar["_Effect | None"] = ContextVar("runwire_effect", default=None)


class Effects:
    """Reads and writes a thread's effects for one run. `once` finds it in the graph's config.

    It must be made in the task that goes on to start the graph, whose nodes it listens to.
    """

    def __init__(
        self, db: Database, lease: Lease, on_lost: Callable[[], None], on_call: Callable[[], None]
    ) -> None:
        self._db, self._lease, self._on_lost, self._on_call = db, lease, on_lost, on_call
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self._attempts: dict[object, tuple[Attempt, object]] = {}
        self.serde: SerializerProtocol = SERDE
        """The graph's, once that is built."""
        self._scopes = Scopes()
        self._scopes.listen()

    def effect_of(
        self, function: Callable[..., Any], key: Key | None, args: Any, kwargs: Any
    ) -> "_Effect":
        """Identify a call, in the context of the code that makes it."""
        config, place = get_config(), idempotency_key()
        scope = self._scopes.of(config)
        if key is None:
            call = call_by_arguments(place, function, args, kwargs, scope.state)
        else:
            call = call_by_key(place, function, key(*args, **kwargs) if callable(key) else key)
        outer = _running.get()
        attempt = outer.inner if outer else self._attempt_at(config, scope)
        return _Effect(self, attempt, Attempt(self), call, scope.tool_call_id)

    def _attempt_at(self, config: RunnableConfig, scope: Scope) -> Attempt:
        task_attempt = attempt_of(config)
        which = (id(task_attempt), scope.tool_run)
        # The object is kept beside its id, so that Python does not give that id to another.
        attempt, _ = self._attempts.setdefault(which, (Attempt(self), task_attempt))
        return attempt

    async def find(self, key: str) -> effects.Effect | None:
        self._on_call()
        return await effects.find(self._db, self._lease.thread_id, key)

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


@dataclass
class _Effect:
    """One call of a `once` function, and its record."""

    ledger: Effects
    attempt: Attempt
    inner: Attempt
    """For the `once` functions that this one calls."""
    call: Call
    tool_call_id: str | None
    key: str = ""
    tries: int = 0
    """How often it was started before, and not seen to fail."""
    result: tuple[str, bytes] | None = None
    """What it returned, serialized, if an earlier try came that far."""

    async def look_up(self) -> None:
        self.key = await self.attempt.take_key(self.call, self.tool_call_id)
        try:
            past = await self.ledger.find(self.key)
        except BaseException:
            self.attempt.release(self.key)
            raise
        if past:
            self.tries = past.tries
            self.result = past.result

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """The same call may follow as a repeat if this one raised, or if a key says so."""
        token, returned = _running.set(self), False
        try:
            yield
            returned = True
        finally:
            _running.reset(token)
            if self.call.has_key or not returned:
                self.attempt.release(self.key)

    def known_result(self, asks: bool) -> tuple[Any] | None:
        """Give the result to return without calling the function, in a tuple, or else `None`."""
        name = self.call.function_name
        question = {
            "reason": "runwire:unsure",
            "message": f"{name} was interrupted and may have taken effect. Run it again?",
            "idempotencyKey": self.key,
        }
        # One question for each try that was never seen to end. Those already answered do not pause.
        unfinished = self.tries - 1 if self.result else self.tries
        for _ in range(unfinished if asks else 0):
            if not interrupt(question, response_schema=_ANSWER_SCHEMA)["approved"]:
                return (NOT_REPEATED,)
        return (self._loaded(self.result),) if self.result else None

    def _loaded(self, result: Typed) -> Any:
        kind, data = result
        if kind == _NOT_STORED:
            raise Unstorable(data.decode())
        return load(self.ledger.serde, result)

    def encoded(self, result: Any) -> Typed:
        """The effect has happened, so a result that cannot be stored fails only a repeat."""
        try:
            return dump(self.ledger.serde, result, f"the result of {self.call.function_name}")
        except Unstorable as error:
            return _NOT_STORED, error.what.encode()

    async def record_start(self) -> None:
        await self.ledger.record(self.key, self.tries + 1)

    async def record_failure(self) -> None:
        await self.ledger.record(self.key, self.tries)

    async def record_result(self, result: tuple[str, bytes]) -> None:
        try:
            await self.ledger.record(self.key, self.tries + 1, result)
        except DatabaseError as error:  # As in `encoded`, only a repeat may fail.
            what = f"the result of {self.call.function_name}"
            logger.warning("Postgres refused %s: %s", what, error)
            await self.ledger.record(self.key, self.tries + 1, (_NOT_STORED, what.encode()))


def idempotency_key() -> str:
    """Give a key for the running tool call or node, which is the same whenever it runs again."""
    if effect := _running.get():
        return effect.key
    try:
        config = get_config()
    except RuntimeError:
        raise RunwireError("idempotency_key() works only inside a tool or a node.") from None
    metadata = config.get("metadata", {})
    place = [task_namespace_in(metadata), tool_node_call_id(metadata)]
    return digest(to_json([config["configurable"].get("thread_id"), *place]))


def once(
    *, if_unsure: Literal["retry", "ask"], key: Key | None = None
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Record what a function returns, and give that again if its tool call or node is repeated.

    If the worker died after the function began and before its result was recorded, nobody knows
    whether it took effect. `"retry"` then calls it again, under the same `idempotency_key()`.
    `"ask"` pauses the run until a person decides. Outside Runwire the function is simply called.

    A call is known by its arguments. Where they do not tell it from another call of the same step,
    it raises an error that asks for `key`: a string, or a function of the same arguments. Calls
    with equal keys in one node or tool call are one effect, whatever their arguments.
    """
    if if_unsure not in ("retry", "ask"):
        raise RunwireError('`if_unsure` is "retry" or "ask".')
    if not (key is None or isinstance(key, str) or callable(key)):
        raise RunwireError("`key` is a string, or a function of the call's arguments.")

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        wrap = _around_async if inspect.iscoroutinefunction(function) else _around_sync
        wrapper = wrap(function, key, if_unsure == "ask")
        return cast(Callable[P, T], functools.wraps(function)(wrapper))

    return decorate


def _around_async(function: Callable[..., Any], key: Key | None, asks: bool) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (ledger := _ledger()) is None:
            return await function(*args, **kwargs)
        effect = ledger.effect_of(function, key, args, kwargs)
        await effect.look_up()
        with effect.running():
            if known := effect.known_result(asks):
                return known[0]
            await effect.record_start()
            try:
                result = await function(*args, **kwargs)
            except Exception:
                await effect.record_failure()
                raise
            await effect.record_result(effect.encoded(result))
            return result

    return wrapper


def _around_sync(function: Callable[..., Any], key: Key | None, asks: bool) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (ledger := _ledger()) is None:
            return function(*args, **kwargs)
        effect = ledger.effect_of(function, key, args, kwargs)
        ledger.wait(effect.look_up())
        with effect.running():
            if known := effect.known_result(asks):
                return known[0]
            ledger.wait(effect.record_start())
            try:
                result = function(*args, **kwargs)
            except Exception:
                ledger.wait(effect.record_failure())
                raise
            ledger.wait(effect.record_result(effect.encoded(result)))
            return result

    return wrapper


def _ledger() -> Effects | None:
    with contextlib.suppress(RuntimeError):
        return get_config()["configurable"].get(CONFIG_KEY)
    return None
