"""The same calls on each further kind of graph."""

from tests.parity.script import says, scene

TEA = {"topic": "tea"}
MODES = ["values", "updates", "messages-tuple"]


async def all_ways(stage, graph, *turns):
    """Take the turns on a thread that is streamed, and on one that is waited for."""
    runs, threads = stage.client.runs, stage.client.threads
    streamed, awaited = await stage.thread(), await stage.thread()
    for number, turn in enumerate(turns):
        parts = runs.stream(streamed, graph, stream_mode=MODES, stream_subgraphs=True, **turn)
        await stage.note(f"stream {number}", parts)
        await stage.note(f"wait {number}", runs.wait(awaited, graph, **turn))
        await stage.note(f"state {number}", threads.get_state(awaited))
        await stage.note(f"thread {number}", threads.get(awaited))
    await stage.note("outline", stage.outline(awaited))
    [assistant] = await stage.client.assistants.search(graph_id=graph)
    await stage.note("graph", stage.client.assistants.get_graph(assistant["assistant_id"]))
    await stage.note("schemas", stage.client.assistants.get_schemas(assistant["assistant_id"]))


@scene
async def functional(stage, client, note):
    await all_ways(stage, "functional", {"input": TEA}, {"command": {"resume": "yes"}})


@scene
async def typed(stage, client, note):
    await all_ways(stage, "typed", {"input": TEA}, {"input": {"topic": "jam", "guests": 3}})


@scene
async def routing(stage, client, note):
    await all_ways(stage, "routing", {"input": TEA})


@scene
async def stopping(stage, client, note):
    await all_ways(stage, "stopping", {"input": TEA}, {"input": None})


@scene
async def forgetting(stage, client, note):
    await all_ways(stage, "forgetting", {"input": says("One")}, {"input": says("Two")})


@scene
async def asking_in_a_tool(stage, client, note):
    await all_ways(stage, "careful_chat", {"input": says("add")}, {"command": {"resume": "yes"}})


@scene
async def past_its_limit(stage, client, note):
    thread_id, options = await stage.thread(), {"config": {"recursion_limit": 3}}
    result = await client.runs.wait(
        thread_id, "routing", input={"topic": "for ever"}, raise_error=False, **options
    )
    await note("keys", sorted(result))
    await note("runs", client.runs.list(thread_id, select=["status"]))
    await note("values", (await client.threads.get_state(thread_id))["values"])
