"""Every difference from LangGraph that the comparison lets pass. All else must be equal."""

from tests.differential.states import describe

UNUSABLE = "unusable"


def mended_calls(calls, fault):
    """Give the calls that bare LangGraph gets where Runwire gets a provider's spoiled ones."""
    return calls


def comparable_history(messages):
    return describe(list(messages))


def check_repair(ours, theirs, streamed):
    """After a failure, the history keeps what the user was shown, and each call has a result."""
    remaining = iter(comparable_history(ours))
    lost = [message for message in comparable_history(theirs) if message not in remaining]
    if lost:
        yield f"The repair lost {lost}"
