import json

from tests.parity.script import says, scene

TEA = {"topic": "tea"}


async def stream(stage, label, graph, given, modes, **options):
    thread_id = await stage.thread()
    parts = stage.client.runs.stream(thread_id, graph, input=given, stream_mode=modes, **options)
    await stage.note(label, parts)
    return thread_id


@scene
async def of_chat(stage, client, note):
    for mode in ("values", "updates", "messages-tuple"):
        await stream(stage, mode, "chat", says("add"), mode)
    await stream(stage, "together", "chat", says("Hi"), ["values", "updates", "messages-tuple"])


@scene
async def of_chat_in_a_subgraph(stage, client, note):
    for mode in ("values", "updates", "messages-tuple"):
        await stream(stage, mode, "nested_chat", says("Hi"), mode, stream_subgraphs=True)
    await stream(stage, "root only", "nested_chat", says("Hi"), "messages-tuple")


@scene
async def of_other_graphs(stage, client, note):
    await stream(stage, "custom", "reporting", TEA, "custom")
    await stream(stage, "together", "reporting", TEA, ["custom", "updates", "values"])
    await stream(stage, "private keys", "tailored", TEA, ["updates", "values"])
    await stream(stage, "version 2", "asking", TEA, ["updates", "values"], version="v2")
    await note("with no thread", client.runs.stream(None, "plain", input=TEA))


@scene
async def of_branches(stage, client, note):
    given = {"topic": "tea jam oil"}
    await stream(stage, "values", "parallel", given, "values")
    parts = client.runs.stream(await stage.thread(), "parallel", input=given, stream_mode="updates")
    # Branches end in any order.
    updates = [part.data async for part in parts if part.event == "updates"]
    await note("updates", sorted(updates, key=json.dumps))


@scene
async def of_interrupts(stage, client, note):
    modes = ["values", "updates", "custom"]
    for graph, subgraphs in (("asking", False), ("nested", False), ("nested", True)):
        label, options = f"{graph}, subgraphs={subgraphs}", {"stream_subgraphs": subgraphs}
        thread_id = await stream(stage, label, graph, TEA, modes, **options)
        options |= {"command": {"resume": "yes"}, "stream_mode": modes}
        await note(f"{label}, resumed", client.runs.stream(thread_id, graph, **options))


@scene
async def of_a_failure(stage, client, note):
    await stream(stage, "stream", "failing", {"topic": "bad"}, ["values", "updates"])


@scene
async def joined(stage, client, note):
    runs, modes = client.runs, ["values", "updates"]
    thread_id, run_id, release = await stage.held(stream_mode=modes, stream_resumable=True)
    before = []
    async for part in runs.join_stream(thread_id, run_id, last_event_id="-1"):
        before.append(part)
        if part.event == "updates":
            break
    await note("from the start", [{"event": part.event, "data": part.data} for part in before])
    rest = []
    async for part in runs.join_stream(thread_id, run_id, last_event_id=before[-1].id):
        release()
        rest.append({"event": part.event, "data": part.data})
    await note("the rest", rest)
    await note("once it is over", runs.join_stream(thread_id, run_id, last_event_id=before[-1].id))
