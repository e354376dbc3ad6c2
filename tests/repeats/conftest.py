from pathlib import Path

import pytest

NAMES = (
    *("billing", "billing_inside", "billing_side_by_side", "billing_tasks", "counting"),
    *("shop", "shop_blocking", "shop_inside", "shop_deep", "created", "created_inside"),
    *("own_loop", "filing", "approving"),
    *("titling", "surveying", "finishing", "confirming", "unsaved_inside"),
    "circling_through_agents",
    *("gated", "gated_blocking", "asking_side_by_side", "confirming_by_hand", "two_steps"),
    *("circling", "circling_inside", "circling_in_a_node", "circling_in_a_tool", "wide"),
)


@pytest.fixture(scope="package")
def server(shared_server):
    graphs = [f"{Path(__file__).with_name('graphs.py')}:{name}" for name in NAMES]
    with shared_server(graphs, "repeats") as server:
        yield server


@pytest.fixture
def thread(new_chat, server):
    return lambda agent: new_chat(agent, server)
