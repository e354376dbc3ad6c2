"""The graph code of one attempt, with every task and thread that it starts.

Invariant: it cannot stop the event loop, and it waits for no thread that another tenant has. Code
outside any tenant, such as a host app's, gets the loop's own tasks and threads as before.
"""

import asyncio
import contextlib
import weakref
from collections.abc import Callable, Container, Coroutine, Generator, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from runwire.engine.isolation.exits import Exited, exits_as_failures
from runwire.engine.isolation.starts import Starts

T = TypeVar("T")

PAUSE_SECONDS = 0.25
"""How long code that goes on after its halt waits at each turn, so that it cannot spin.

A task that is told to `slow_down` waits as long.
"""

_current: ContextVar["Tenant | None"] = ContextVar("runwire_tenant", default=None)


class Tenant:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        _adapt(self.loop)
        self._threads: ThreadPoolExecutor | None = None
        self.steps_under_way = 0
        """Above 0 while the event loop is in one of its tasks. Any thread may read it."""
        self.left_behind: Container[asyncio.Task[Any] | None] = ()
        self.is_too_fast = False
        self.starts = Starts(self.loop)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """The tasks and threads that start inside are its own, and so is all that they start."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def leave_behind(self) -> None:
        """From now on, slow those of its tasks that have gone on although they were cancelled.

        Its others may serve later runs, as a pool's do, and their timeouts cancel them too.
        """
        self.left_behind = weakref.WeakSet(t for t in asyncio.all_tasks() if t.cancelling())

    def slow_down(self) -> None:
        """Have the calling task pause once, after its next `await`."""
        self.is_too_fast = True

    def threads(self) -> Executor:
        """As many as the graph has without Runwire. Each that computes slows the event loop."""
        if self._threads is None:
            self._threads = ThreadPoolExecutor(thread_name_prefix="runwire-graph")
        return self._threads

    def release_threads(self) -> None:
        """Each ends as soon as it is idle. A task that outlives the attempt gets new ones."""
        if threads := self._threads:
            self._threads = None
            threads.shutdown(wait=False)


@contextlib.contextmanager
def as_tenant() -> Iterator[None]:
    """Run graph code that belongs to no run."""
    tenant = Tenant()
    try:
        with tenant.entered(), exits_as_failures():
            yield
    finally:
        tenant.release_threads()


def current_tenant() -> Tenant | None:
    return _current.get()


async def wait_for_turn() -> None:
    """Wait until one more of the current tenant's graph tasks may start."""
    tenant = _current.get()
    if tenant and tenant.loop is asyncio.get_running_loop():
        await tenant.starts.wait_for_turn()


def confine(work: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
    """Make a task's coroutine the current tenant's, for a task that the loop does not make."""
    tenant = _current.get()
    if tenant is None or tenant.loop is not asyncio.get_running_loop():
        return work
    return _Confined(tenant, work)


def _adapt(loop: asyncio.AbstractEventLoop) -> None:
    """A loop has only one task factory and one default executor, and those are the host app's."""
    create_task, run_in_executor = loop.create_task, loop.run_in_executor
    if "create_task" in vars(loop):
        return

    def create_own_task(coro: Any, **options: Any) -> asyncio.Task[Any]:
        context = options.get("context")
        tenant = _current.get() if context is None else context.get(_current)
        if tenant and asyncio.iscoroutine(coro):
            coro = _Confined(tenant, coro)
        return create_task(coro, **options)

    def run_in_own_thread(executor: Executor | None, func: Any, *args: Any) -> asyncio.Future[Any]:
        if executor is None and (tenant := _current.get()):
            executor = tenant.threads()
        return run_in_executor(executor, func, *args)

    vars(loop).update(create_task=create_own_task, run_in_executor=run_in_own_thread)


class _Confined(Coroutine[Any, Any, T]):
    """Stands between a task and its coroutine. Libraries that inspect it see the coroutine."""

    def __init__(self, tenant: Tenant, work: Any) -> None:
        self._tenant, self._work = tenant, work
        self._delayed: Callable[[], Any] | None = None
        self._was_too_fast = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._work, name)

    def __await__(self) -> Generator[Any, Any, T]:
        return self

    def __next__(self) -> Any:
        return self.send(None)

    def send(self, value: Any) -> Any:
        if delayed := self._delayed:
            self._delayed = None
            return self._step(delayed)
        if self._was_too_fast or self._is_left_behind():
            return self._delay(partial(self._work.send, value))
        return self._step(self._work.send, value)

    def throw(self, *error: Any) -> Any:
        # anyio cancels at every turn of the loop until it is heard, so no pause would ever end.
        if not self._delayed and self._is_left_behind():
            return self._delay(partial(self._work.throw, *error))
        self._delayed = None
        return self._step(self._work.throw, *error)

    def close(self) -> None:
        self._work.close()

    def _is_left_behind(self) -> bool:
        tasks = self._tenant.left_behind
        return bool(tasks) and asyncio.current_task() in tasks

    def _step(self, resume: Callable[..., Any], *given: Any) -> Any:
        self._tenant.steps_under_way += 1
        try:
            return resume(*given)
        except (SystemExit, KeyboardInterrupt, GeneratorExit) as error:
            raise Exited from error
        finally:
            self._tenant.steps_under_way -= 1
            self._was_too_fast, self._tenant.is_too_fast = self._tenant.is_too_fast, False

    def _delay(self, resume: Callable[[], Any]) -> Any:
        self._delayed, loop = resume, self._tenant.loop
        pause = loop.create_future()
        loop.call_later(PAUSE_SECONDS, lambda: None if pause.done() else pause.set_result(None))
        return next(pause.__await__())
