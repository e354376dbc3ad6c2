"""Letting work that runs side by side finish, when one piece of it fails or pauses.

LangGraph ends a step at its first error. It cancels the other tasks or tool calls, whatever they
have done by then, and a retry would do that again.
"""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Hashable

from runwire.engine.isolation.exits import is_exit


class Siblings:
    def __init__(self, patience_seconds: float | None = None) -> None:
        self._patience_seconds = patience_seconds
        self._running: defaultdict[Hashable, set[asyncio.Future[None]]] = defaultdict(set)

    @contextlib.asynccontextmanager
    async def among(
        self, step: Hashable, passing: type[Exception] | None = None
    ) -> AsyncIterator[None]:
        """Keep back this block's error until the step's other blocks have ended.

        An error of the class `passing` is raised at once.
        """
        loop = asyncio.get_running_loop()
        key, over = (loop, step), loop.create_future()
        self._running[key].add(over)
        failure = None
        try:
            yield
        except BaseException as error:
            if not (isinstance(error, Exception) or is_exit(error)):
                raise
            failure = error
        finally:
            over.set_result(None)
            self._running[key].discard(over)
            if not self._running[key]:
                del self._running[key]
        if failure is None:
            return
        if not (passing and isinstance(failure, passing)):
            await asyncio.sleep(0)  # The others may have yet to start.
            if others := self._running.get(key):
                await asyncio.wait(others, timeout=self._patience_seconds)
        raise failure
