"""Errors that are no `Exception`, such as the `SystemExit` of a tool that calls `argparse`."""

import asyncio
import contextlib
from collections.abc import Iterator

from runwire.errors import LeaseLost, Refusal


class Exited(BaseException):
    """Carries such an error, as its cause, from the task that raised it to those that wait for it.

    asyncio would stop the event loop for a `SystemExit` or a `KeyboardInterrupt`, and take a
    `GeneratorExit` as the order to close each waiting coroutine. Like them, it is caught by no
    `except Exception` and no retry policy.
    """


def is_exit(error: BaseException) -> bool:
    """Tell whether graph code has failed with an error that is no `Exception`."""
    return not isinstance(error, Exception | asyncio.CancelledError | GeneratorExit | LeaseLost)


@contextlib.contextmanager
def exits_as_failures() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if not is_exit(error):
            raise
        original = error.__cause__ if isinstance(error, Exited) and error.__cause__ else error
        message = f"The agent failed ({type(original).__name__})."
        raise Refusal(500, "agent_error", message) from original
