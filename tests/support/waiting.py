"""Waiting for something that another process does."""

import time

# Only a failing test waits this long.
PATIENCE_SECONDS = 30


def wait_until(condition, what, seconds=PATIENCE_SECONDS):
    """Return the first true value of `condition()`."""
    began = time.monotonic()
    while not (value := condition()):
        if (waited := time.monotonic() - began) > seconds:
            raise TimeoutError(f"Gave up waiting for {what}.")
        # Asking often takes the core from the process that is waited for.
        time.sleep(min(0.02 + waited / 3, 0.2))
    return value
