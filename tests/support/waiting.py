"""Waiting for something that another process does."""

import time

# Only a failing test waits this long.
PATIENCE_SECONDS = 30


def wait_until(condition, what, seconds=PATIENCE_SECONDS):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(0.01)
    return value
