"""Threads in the shapes that `useThreads` and CopilotKit's inspector read."""

from typing import Any, Literal, TypeAlias

from fastapi import Response
from pydantic import ConfigDict, Field, TypeAdapter

from runwire.api.common import json_response, validate
from runwire.api.routes.threads import ThreadChanges
from runwire.dialects.copilotkit.agents import Body, agent_named
from runwire.runs.reading import queries, streams
from runwire.runs.reading.inlining import Inliner
from runwire.runs.reading.paging import Page
from runwire.runs.services.node import Node
from runwire_protocol import copilotkit
from runwire_protocol.messages import Message, calls_of, text_of
from runwire_protocol.responses import ThreadSummary
from runwire_protocol.restate import restate
from runwire_protocol.values import Json

Part: TypeAlias = Literal["messages", "state", "events"]


class ThreadQuery(Body):
    agent_id: str | None = None
    include_archived: bool = False
    limit: int = Field(default=50, ge=1, le=1000)
    cursor: str | None = None


class ThreadPatch(ThreadChanges):
    """The client adds `agentId`, which a thread's own id makes needless."""

    model_config = ConfigDict(extra="ignore")


PATCH = TypeAdapter(ThreadPatch)


async def page(node: Node, query: ThreadQuery) -> Response:
    agent = agent_named(node, query.agent_id) if query.agent_id else None
    archived = None if query.include_archived else False
    found = await queries.thread_list(node, agent, archived, Page(query.limit, query.cursor))
    records = [_record(thread, query.agent_id) for thread in found["threads"]]
    return json_response(
        copilotkit.ThreadRecordPage(threads=records, nextCursor=found["nextCursor"])
    )


async def update(node: Node, thread_id: str, body: Any) -> Response:
    changes = validate(PATCH, body).model_dump(exclude_unset=True)
    return json_response(_record(await queries.update_thread(node, thread_id, changes)))


async def archive(node: Node, thread_id: str) -> Response:
    return await update(node, thread_id, {"archived": True})


async def delete(node: Node, thread_id: str) -> Response:
    await queries.delete_thread(node, thread_id)
    return json_response(copilotkit.DeletedThread(threadId=thread_id, deleted=True))


async def inspect(node: Node, thread_id: str, part: Part) -> Response:
    view = (await streams.load_whole(node, thread_id)).view
    if part != "state":
        view.messages = await Inliner(node.db, thread_id).messages(view.messages)
        view.waiting = await Inliner(node.db, thread_id).waiting(view.waiting)
    match part:
        case "messages":
            messages = [_inspected(message) for message in view.messages]
            return json_response(copilotkit.InspectedMessages(messages=messages))
        case "state":
            return json_response(copilotkit.InspectedState(state=view.state))
        case "events":
            return json_response(copilotkit.InspectedEvents(events=list(restate(view, thread_id))))


def _record(thread: ThreadSummary, agent_id: str | None = None) -> copilotkit.ThreadRecord:
    """The client files a thread under the id that it asked for, which may be `default`."""
    return {**thread, "agentId": agent_id or thread["agent"]}


def _inspected(message: Message) -> Json:
    calls = [
        call | {"name": call["function"]["name"], "args": call["function"]["arguments"]}
        for call in calls_of(message)
    ]
    return message | {"content": text_of(message)} | ({"toolCalls": calls} if calls else {})
