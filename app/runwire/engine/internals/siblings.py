"""Work that runs side by side in one step, which ends as soon as any of it fails or pauses.

LangGraph would cancel the rest, whatever they have done by then, and a retry would do it again.
"""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Hashable


class Siblings:
    def __init__(self, patience_seconds: float | None = None) -> None:
        self._patience_seconds = patience_seconds
        self._running: defaultdict[Hashable, set[asyncio.Future[None]]] = defaultdict(set)

    @contextlib.asynccontextmanager
    async def among(
        self, step: Hashable, passing: type[Exception] | None = None
    ) -> AsyncIterator[None]:
        """Keep back an error, unless it is `passing`, until the step's other work has ended."""
        loop = asyncio.get_running_loop()
        key, over = (loop, step), loop.create_future()
        self._running[key].add(over)
        failure = None
        try:
            yield
        except Exception as error:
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
