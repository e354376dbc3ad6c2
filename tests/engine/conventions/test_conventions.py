"""CopilotKit's own package still spells things as they are read here."""

import pytest
from copilotkit import CopilotKitMiddleware
from copilotkit import langgraph as helpers
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda

from runwire.engine.conventions import copilotkit, custom_events
from runwire.engine.conventions.flags import EmitFlags
from runwire.engine.conventions.state import FRONTEND_KEYS


async def event_of(emit, *args, **kwargs):
    """Give the name and the value of the custom event that a helper sends."""
    heard = []

    class Listener(BaseCallbackHandler):
        def on_custom_event(self, name, data, **_):
            heard.append((name, data))

    async def node(_, config):
        await emit(config, *args, **kwargs)

    await RunnableLambda(node).ainvoke(None, {"callbacks": [Listener()]})
    (event,) = heard
    return event


def flags_of(**options):
    return EmitFlags(helpers.copilotkit_customize_config({}, **options)["metadata"])


def test_the_middleware_has_its_name_and_its_state_key():
    middleware = CopilotKitMiddleware()

    assert middleware.name == type(middleware).__name__ == copilotkit.MIDDLEWARE
    assert middleware.state_schema.__annotations__.keys() & set(FRONTEND_KEYS)


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({}, (True, True, True)),
        ({"emit_messages": False}, (False, True, True)),
        ({"emit_tool_calls": False}, (True, False, False)),
        ({"emit_tool_calls": "search"}, (True, True, False)),
        ({"emit_tool_calls": ["write"]}, (True, False, True)),
    ],
)
def test_a_customised_config_says_what_is_shown(options, shown):
    flags = flags_of(**options)

    assert (flags.text, flags.shows_call("search"), flags.shows_call("write")) == shown


def test_a_customised_config_says_which_tool_s_arguments_predict_the_state():
    rules = [{"state_key": "draft", "tool": "write", "tool_argument": "text"}]

    flags = flags_of(emit_intermediate_state=rules)

    assert (flags.prediction("write"), flags.prediction("search")) == (rules, None)


async def test_a_message_and_a_call_that_are_sent_by_hand_are_read():
    said = await event_of(helpers.copilotkit_emit_message, "Hello")
    called = await event_of(helpers.copilotkit_emit_tool_call, name="search", args={"for": "tea"})

    (call,) = custom_events.message_in(*called).tool_calls
    assert custom_events.message_in(*said).text == "Hello"
    assert (call["name"], call["args"]) == ("search", {"for": "tea"})


async def test_a_state_and_an_exit_are_known_by_their_names():
    state, _ = await event_of(helpers.copilotkit_emit_state, {"draft": "So far"})
    ending, _ = await event_of(helpers.copilotkit_exit)

    assert custom_events.shows_state(state) and not custom_events.shows_state(ending)
    assert custom_events.name_for_clients(ending) == "Exit"
