"""A route tells going back from going on."""

import pytest

from runwire.engine.record.routes import Routes


@pytest.mark.parametrize(
    ("steps", "coming", "loop"),
    [
        ("start model tools", "model", "model tools"),
        ("start model tools", "check", ""),
        ("start model tools check model tools", "check", ""),
        ("start guard model tools", "guard", "guard model tools"),
        ("start guard model tools guard", "model", ""),
        ("start agent agent", "agent", "agent"),
        ("start model tools start", "model", ""),
        ("start model tools+tools+log", "model", "model tools log"),
    ],
)
def test_a_node_closes_a_loop_only_if_it_led_to_where_the_graph_stands(steps, coming, loop):
    routes = Routes()
    for step in steps.split():
        routes.add_step(["inner"], step.split("+"))

    assert routes.loop_closed_by(["inner"], [coming]) == loop.split()
    assert routes.loop_closed_by([], [coming]) == []
