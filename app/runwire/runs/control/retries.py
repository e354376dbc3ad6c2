"""The refusal of a retry, which comes from the node that takes it or the worker that runs it."""

from runwire.errors import Refusal


def nothing_to_retry() -> Refusal:
    return Refusal(
        409, "nothing_to_retry", "The thread's last turn has no failed step to go on from."
    )
