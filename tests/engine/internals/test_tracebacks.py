"""An error's traceback shows if a model or a tool raised it, on which a run's error code rests."""

import asyncio

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.tools import tool

from runwire.engine.internals.tracebacks import came_from_model, came_from_tool


def failing_model():
    return GenericFakeChatModel(messages=(1 / 0 for _ in "a"))


@tool
def divide(text: str) -> float:
    """Fail."""
    return 1 / 0


async def drain(chunks):
    return [chunk async for chunk in chunks]


@pytest.mark.parametrize(
    "call",
    [
        lambda one: one.invoke("hi"),
        lambda one: list(one.stream("hi")),
        lambda one: asyncio.run(one.ainvoke("hi")),
        lambda one: asyncio.run(drain(one.astream("hi"))),
    ],
)
@pytest.mark.parametrize("is_model", [True, False])
def test_every_way_to_call_leaves_its_trace(call, is_model):
    with pytest.raises(ZeroDivisionError) as caught:
        call(failing_model() if is_model else divide)

    assert (came_from_model(caught.value), came_from_tool(caught.value)) == (is_model, not is_model)
