"""CopilotKit's suggestions: a model's guess at what the user could say next.

They belong to no thread, so the posted history is all that there is, and nothing is logged.
"""

import asyncio
import functools
import logging

from runwire.engine.messages.convert import new_id
from runwire.engine.suggestions.first_reply import calls_in_first_reply
from runwire.engine.suggestions.graphs import TOOL, NoSuggester
from runwire.runs.control import quotas
from runwire.runs.control.posted import History, Post
from runwire.runs.reading.streams import Stream
from runwire.runs.services.node import Node
from runwire_protocol import events
from runwire_protocol.frames import unlogged
from runwire_protocol.messages import calls_of
from runwire_protocol.values import Event, Json, Message

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 60


def is_asked_for(post: Post) -> bool:
    choice = post.frontend.get("forwardedProps", {}).get("toolChoice")
    return bool(choice == {"type": "function", "function": {"name": TOOL}})


async def stream(node: Node, agent_name: str, post: Post) -> Stream:
    """Refuse a state that the graph cannot hold, or else give the answer's frames."""
    node.pace.charge(node.user_id or post.thread_id, node.settings)
    quotas.check_attachments(node.settings, post.messages)
    rules = await node.load_rules(agent_name, new_id())
    state = {
        key: rules.convert(key, value)
        for key, value in post.state.items()
        if key in rules.postable and value is not None
    }
    return _frames(node, agent_name, post, state)


async def _frames(node: Node, agent_name: str, post: Post, state: Json) -> Stream:
    agent = node.agents[agent_name]
    history = _history(post, agent.import_messages)
    yield unlogged([events.run_started(post.thread_id, post.run_id)])
    try:
        async with asyncio.timeout(min(agent.timeout_seconds or TIMEOUT_SECONDS, TIMEOUT_SECONDS)):
            calls = await calls_in_first_reply(agent, history, state, post.frontend, node.user)
    except NoSuggester as reason:
        _log_once(agent_name, str(reason))
        calls = []
    except Exception:
        logger.exception("Agent %r failed to make suggestions.", agent_name)
        yield unlogged([events.run_error("agent_error", "The agent failed to make suggestions.")])
        return
    shown = [event for _, name, arguments in calls if name == TOOL for event in _call(arguments)]
    yield unlogged([*shown, events.run_finished(post.thread_id, post.run_id, events.SUCCESS)])


@functools.cache
def _log_once(agent_name: str, reason: str) -> None:
    logger.warning(
        "Agent %r makes no suggestions, since %s. To turn them on, serve it as "
        "Agent(graph, suggest_with=...), with a chat model or the name of a node that only "
        "calls one.",
        agent_name,
        reason,
    )


def _history(post: Post, imports: bool) -> list[Message]:
    """Leave out what a provider would refuse, such as a call that still awaits its approval."""
    in_lanes = {message["id"] for message in post.messages if "subagentRunId" in message}
    return [
        message
        for message in History(post, ()).new(in_lanes, set(), imports=True)
        if (imports or message["role"] not in ("system", "developer"))
        and (message["role"] != "assistant" or message.get("content") or calls_of(message))
    ]


def _call(arguments: str) -> list[Event]:
    call_id = new_id()
    return [
        events.call_start(call_id, TOOL, new_id(), None),
        events.call_delta(call_id, arguments, None),
        events.call_end(call_id, None),
    ]
