"""Whether anything waits for the code that is running, which asyncio has no public way to ask."""

import asyncio

from runwire.engine.internals.callbacks import feeds_event_stream


def is_awaited() -> bool:
    """It is false in a task that was started and left, and in all that such a task waits for.

    Whatever waits for a task is among its callbacks. In doubt, as in a thread, it is true.
    """
    try:
        task = asyncio.current_task()
    except RuntimeError:
        return True
    while task is not None and not feeds_event_stream(task):
        owners = [getattr(callback, "__self__", None) for callback, _ in task._callbacks or ()]
        # asyncio's own docs have a task that is left running take itself out of a set.
        waiters = [owner for owner in owners if not isinstance(owner, set | list)]
        if not waiters:
            return False
        is_sole_task = len(waiters) == 1 and isinstance(waiters[0], asyncio.Task)
        task = waiters[0] if is_sole_task else None
    return True
