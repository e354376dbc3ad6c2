from tests.parity.script import says, scene

TEA = {"topic": "tea"}


async def checkpoint_before(client, thread_id, node):
    states = await client.threads.get_history(thread_id, limit=100)
    return next(state["checkpoint"] for state in states if state["next"] == [node])


@scene
async def update_state(stage, client, note):
    threads, thread_id = client.threads, await stage.ran("plain", TEA)
    await note("update", threads.update_state(thread_id, {"steps": ["mine"]}))
    await note("state", threads.get_state(thread_id))
    await note("as a node", threads.update_state(thread_id, {"topic": "jam"}, as_node="plan"))
    await note("going on", client.runs.wait(thread_id, "plain"))
    await note("outline", stage.outline(thread_id))


@scene
async def update_messages(stage, client, note):
    threads, thread_id = client.threads, await stage.ran("chat", says("Hi", id="first"))
    reply = (await threads.get_state(thread_id))["values"]["messages"][-1]
    await threads.update_state(thread_id, {"messages": [reply | {"content": "Changed."}]})
    await note("changed", (await threads.get_state(thread_id))["values"])
    removal = {"type": "remove", "id": reply["id"], "content": ""}
    await threads.update_state(thread_id, {"messages": [removal]}, as_node="tools")
    await note("removed", (await threads.get_state(thread_id))["values"])


@scene
async def update_before_any_run(stage, client, note):
    thread_id = await stage.thread(graph_id="plain")
    await note("update", client.threads.update_state(thread_id, TEA, as_node="plan"))
    await note("going on", client.runs.wait(thread_id, "plain"))


@scene
async def update_while_paused(stage, client, note):
    thread_id = await stage.ran("asking", TEA)
    await client.threads.update_state(thread_id, {"steps": ["mine"]}, as_node="ask")
    await note("going on", client.runs.wait(thread_id, "asking"))


@scene
async def from_a_checkpoint(stage, client, note):
    runs, thread_id = client.runs, await stage.ran("plain", TEA)
    checkpoint = await checkpoint_before(client, thread_id, "write")
    await note("replay", runs.wait(thread_id, "plain", checkpoint=checkpoint))
    forked = await client.threads.update_state(thread_id, {"topic": "jam"}, checkpoint=checkpoint)
    forked_id = forked["checkpoint"]["checkpoint_id"]
    await note("fork", runs.wait(thread_id, "plain", checkpoint_id=forked_id))
    await note("outline", stage.outline(thread_id))


@scene
async def edit_and_regenerate(stage, client, note):
    runs, thread_id = client.runs, await stage.ran("chat", says("One"))
    after_first = (await client.threads.get_state(thread_id))["checkpoint"]
    await runs.wait(thread_id, "chat", input=says("Two"))
    await note("edit", runs.stream(thread_id, "chat", input=says("Three"), checkpoint=after_first))
    checkpoint = await checkpoint_before(client, thread_id, "model")
    await note("regenerate", runs.stream(thread_id, "chat", checkpoint=checkpoint))
    await note("outline", stage.outline(thread_id))


@scene
async def commands(stage, client, note):
    for label, graph, command in (
        ("resume and update", "asking", {"resume": "yes", "update": {"topic": "jam"}}),
        ("goto", "plain", {"goto": "write", "update": {"topic": "jam"}}),
        ("send", "plain", {"goto": {"node": "write", "input": {"topic": "oil"}}}),
    ):
        await note(label, client.runs.wait(await stage.ran(graph, TEA), graph, command=command))


@scene
async def breakpoints(stage, client, note):
    for option, node in (("interrupt_before", "write"), ("interrupt_after", "plan")):
        thread_id, options = await stage.thread(), {"stream_mode": ["values", "updates"]}
        options[option] = [node]
        await note(option, client.runs.stream(thread_id, "plain", input=TEA, **options))
        await note(f"{option}, thread", client.threads.get(thread_id))
        await note(f"{option}, state", client.threads.get_state(thread_id))
        await note(f"{option}, going on", client.runs.wait(thread_id, "plain"))


@scene
async def as_agent_chat_ui(stage, client, note):
    """Each of its runs names the newest checkpoint, and a command comes with an empty input."""
    for label, options in {
        "resume": {"input": {}, "command": {"resume": "yes"}},
        "talk past": {"input": {"topic": "jam"}},
    }.items():
        thread_id = await stage.ran("asking", TEA)
        newest = await checkpoint_before(client, thread_id, "ask")
        checkpoint = {key: newest[key] for key in ("checkpoint_id", "checkpoint_ns")}
        await note(label, client.runs.stream(thread_id, "asking", checkpoint=checkpoint, **options))
        state = await client.threads.get_state(thread_id)
        await note(f"{label}, state", [state[key] for key in ("values", "next", "interrupts")])
