"""Comparing views, and what the stock client holds after a stream."""

from contextlib import closing

from tests.protocol.strategies import (
    THREAD,
    exactly,
    over_the_wire,
)


def received(stream):
    return [frame.event for frame in over_the_wire(stream)]


def standing(view):
    """What is shown, and what is in flight. Interrupts count only once a run has ended."""
    return {
        "messages": view.messages,
        "state": exactly(view.state),
        "waiting": view.waiting,
        "interrupts": None if view.running else view.interrupts,
        "open": (
            set(view.open_texts),
            set(view.open_calls),
            view.open_steps,
            view.open_spans,
            view.open_lanes,
        ),
    }


def check_client_holds(judge, view, *streams):
    with closing(judge.tab("", "agent", THREAD)) as tab:
        for stream in streams:
            tab.replay(over_the_wire(stream))
        report = tab.report()
    assert report["messages"] == view.messages
    assert exactly(report["state"]) == exactly(view.state)
