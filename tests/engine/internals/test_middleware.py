"""Guardrails are middleware, so held text and suggestions depend on seeing each one."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    PIIDetectionError,
    PIIMiddleware,
    SummarizationMiddleware,
    before_agent,
)

from runwire.engine.internals import middleware, structure
from runwire.engine.internals.middleware import Hook
from tests.engine.internals.graphs import HELLO, model_calling, nothing, one_node


class Guard(AgentMiddleware):
    def before_agent(self, state, runtime): ...

    async def abefore_model(self, state, runtime): ...

    def after_model(self, state, runtime): ...

    def after_agent(self, state, runtime): ...


async def test_the_nodes_that_follow_a_reply_are_known_by_their_names():
    """`Agent(hold=)` keeps text back until they have run."""
    agent = create_agent(model_calling(), middleware=[Guard()])

    ran = [node async for update in agent.astream(HELLO, stream_mode="updates") for node in update]

    assert ran.index(middleware.MODEL_NODE) == 2
    assert [node for node in ran if middleware.is_after_model(node)] == [ran[3]]
    assert [node for node in ran if middleware.is_after_agent(node)] == [ran[4]]
    assert {middleware.middleware_of(node) for node in ran[3:]} == {"Guard"}


def test_a_graph_from_create_agent_is_told_from_any_other():
    """Only its model step is known to have no side effects, and so may make suggestions."""
    assert middleware.is_from_create_agent(create_agent(model_calling()))
    assert not middleware.is_from_create_agent(one_node(nothing))


def test_the_nodes_before_the_model_are_found_with_their_classes():
    """Suggestions that skipped one could send a provider the text that it would have kept back."""

    class Disguised(Guard):
        name = "Guard"

    agent = create_agent(model_calling(), middleware=[Disguised()])

    assert list(middleware.hooks_before_model(agent)) == [
        Hook("Guard.before_agent", "Disguised"),
        Hook("Guard.before_model", "Disguised"),
    ]


async def test_the_first_node_of_an_agent_and_that_of_its_loop_are_known():
    """A steer enters there, so that the hooks which follow see it."""
    agent = create_agent(model_calling(), middleware=[PIIMiddleware("email"), Guard()])

    ran = [node async for update in agent.astream(HELLO, stream_mode="updates") for node in update]

    assert [middleware.first_node(agent), middleware.first_node_of_loop(agent)] == ran[:2]
    assert [node for node in ran if middleware.is_before_agent(node)] == ran[:1]
    assert middleware.first_node(create_agent(model_calling())) == middleware.MODEL_NODE


def test_a_users_own_hooks_are_told_from_stock_ones():
    """Any of them may be a guardrail, which a steer must not pass by."""

    class Stricter(PIIMiddleware):
        name = "Stricter"

    @before_agent
    def screen(state, runtime): ...

    agent = create_agent(model_calling(), middleware=[PIIMiddleware("ip"), Stricter("url"), screen])

    assert middleware.own_hooks_before_model(agent) == [
        "Stricter.before_model",
        "screen.before_agent",
    ]


async def test_middleware_around_the_model_can_be_stopped_before_its_first_line():
    """Suggestions run none of a user's code that was not named for them."""
    ran, checked = [], []

    class Allowed(AgentMiddleware):
        async def awrap_model_call(self, request, handler):
            ran.append(self.name)
            return await handler(request)

    class Refused(Allowed):
        pass

    def check(hook):
        checked.append(hook)
        if hook.middleware == "Refused":
            raise PermissionError

    agent = create_agent(model_calling(), middleware=[Allowed(), Refused()])
    step = structure.added_nodes(agent)[middleware.MODEL_NODE]

    async def guarded(state, config):
        with middleware.checking_model_wrappers(check):
            await step.ainvoke(state, config)

    with pytest.raises(PermissionError):
        await structure.with_only_node(agent, middleware.MODEL_NODE, "alone", guarded).ainvoke(
            HELLO
        )

    assert [hook.name for hook in checked] == [
        "Allowed.awrap_model_call",
        "Refused.awrap_model_call",
    ]
    assert ran == ["Allowed"]


def test_the_error_of_a_blocked_message_has_the_text_that_blocked_it():
    """That text is taken out of the history, where it would fail every later turn."""
    agent = create_agent(model_calling(), middleware=[PIIMiddleware("email", strategy="block")])

    with pytest.raises(PIIDetectionError) as raised:
        agent.invoke({"messages": [("user", "Write to ada@example.com now")]})

    assert middleware.blocked_by(raised.value) == ["ada@example.com"]
    assert middleware.blocked_by(ValueError("ada@example.com")) == []


def test_a_pii_check_is_known_by_its_nodes_name():
    """The transcript follows what it redacts, with no asking."""

    class OwnCheck(PIIMiddleware): ...

    checks = [PIIMiddleware("email"), OwnCheck("url"), Guard()]
    nodes = create_agent(model_calling(), middleware=checks).nodes

    found = {middleware.middleware_of(node) for node in nodes if middleware.is_pii_check(node)}
    assert found == {"PIIMiddleware[email]", "OwnCheck[url]"}


def test_middleware_marks_the_summary_that_it_writes_in_the_users_role():
    """Or else the transcript would show it as the user's."""
    summarising = SummarizationMiddleware(
        model_calling(), trigger=("messages", 2), keep=("messages", 1)
    )
    turns = [("user", "One"), ("assistant", "Two"), ("user", "Three")]

    state = create_agent(model_calling(), middleware=[summarising]).invoke({"messages": turns})

    assert [*map(middleware.is_middlewares_own_message, state["messages"])] == [True, False, False]
