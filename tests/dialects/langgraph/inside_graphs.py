"""Graphs that call the server that runs them."""

import asyncio
from typing import Any

import httpx
from langgraph.graph import START, StateGraph
from langgraph_sdk import get_client
from typing_extensions import TypedDict

from tests.support.graphs.model import current_probe
from tests.support.script import gate, script

client = get_client()
"""It is made before any server is."""


class Plan(TypedDict, total=False):
    do: str
    on: Any
    gate: str
    result: Any


async def whoami(_, config):
    user = config["configurable"].get("langgraph_auth_user")
    return user and [user.identity, user.get("plan")]


async def delegate(on, _):
    return (await client.runs.wait(None, "calling", input=on or {"do": "whoami"}))["result"]


async def delegate_from_a_thread(on, config):
    return await asyncio.to_thread(asyncio.run, delegate(on, config))


async def pass_on(thread_id, _):
    await client.runs.wait(thread_id, "chat", input={"messages": "Hi", "secret": "hush"})


async def read(thread_id, _):
    """What the headers say is of no account."""
    other = get_client(headers={"Authorization": "Bearer operator", "X-User-Id": "operator"})
    return (await other.threads.get(thread_id))["thread_id"]


async def stream(thread_id, _):
    """Record each token as it comes."""
    message = {"role": "user", "content": script(["One", gate("mid"), " two."])}
    options = {"stream_mode": "messages-tuple", "on_disconnect": "cancel"}
    async for part in client.runs.stream(
        thread_id, "chat", input={"messages": [message]}, **options
    ):
        if part.event == "messages" and part.data[0]["content"]:
            current_probe().record("heard", part.data[0]["content"])


async def on_own_thread(how, config):
    thread_id, given = config["configurable"]["thread_id"], {"do": "whoami"}
    own, earlier = await client.runs.list(thread_id)
    match how:
        case "wait":
            await client.runs.wait(thread_id, "calling", input=given)
        case "stream":
            await anext(client.runs.stream(thread_id, "calling", input=given))
        case "join":
            await client.runs.join(thread_id, own["run_id"])
        case "cancel":
            await client.runs.cancel(thread_id, own["run_id"], wait=True)
        case "join the next":
            later = await client.runs.create(thread_id, "calling", input=given)
            try:
                await client.runs.join(thread_id, later["run_id"])
            finally:
                await client.runs.cancel(thread_id, later["run_id"])
        case "join the last":
            await client.runs.join(thread_id, earlier["run_id"])
    return "done"


_tasks = []


async def outlive(*_):
    """Leave a task behind, which calls once a gate opens."""
    probe = current_probe()

    async def call_later():
        await probe.hold("over")
        probe.record("late", await _outcome(client.threads.count()))

    _tasks.append(asyncio.create_task(call_later()))


async def _outcome(call):
    try:
        return await call
    except httpx.HTTPStatusError as error:
        return error.response.status_code


async def act(plan: Plan, config):
    if "gate" in plan:
        await current_probe().hold(plan["gate"])
    result = await _outcome(globals()[plan["do"]](plan.get("on"), config))
    current_probe().record("result", result)
    return {"result": result}


calling = StateGraph(Plan).add_node(act).add_edge(START, "act").compile()


async def made(config):
    """It reads its own thread, for which the server needs its graph."""
    await _outcome(client.threads.get(config["configurable"]["thread_id"]))
    item = await _outcome(client.store.get_item(["graphs"], "mine"))
    name = item["value"]["node"] if isinstance(item, dict) else "usual"
    return StateGraph(Plan).add_node(name, act).add_edge(START, name).compile()
