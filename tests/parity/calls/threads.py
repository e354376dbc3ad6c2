import uuid

from tests.parity.script import says, scene


@scene
async def upkeep(stage, client, note):
    threads = client.threads
    thread_id = (await note("create", threads.create(metadata={"a": 1, "b": {"c": 2}})))[
        "thread_id"
    ]
    await note("get", threads.get(thread_id))
    await note("empty state", threads.get_state(thread_id))
    await note("empty history", threads.get_history(thread_id))
    await note("again", threads.create(thread_id=thread_id))
    await note("kept", threads.create(thread_id=thread_id, if_exists="do_nothing"))
    await note("update", threads.update(thread_id, metadata={"b": {"d": 3}, "e": None}))
    await note("delete", threads.delete(thread_id))
    await note("deleted", threads.get(thread_id))
    await note("missing state", threads.get_state(str(uuid.uuid4())))
    await note("missing update", threads.update(str(uuid.uuid4()), metadata={}))


@scene
async def search(stage, client, note):
    threads, ids = client.threads, []
    for graph, topic in (("plain", "tea"), ("asking", "jam"), ("plain", "oil")):
        ids.append(await stage.thread(metadata=stage.tag | {"topic": topic}))
        await client.runs.wait(ids[-1], graph, input={"topic": topic})
    await note("ids", ids)
    await note("all", threads.search(metadata=stage.tag))
    for label, options in {
        "page": {"limit": 1, "offset": 1},
        "oldest first": {"sort_by": "created_at", "sort_order": "asc"},
        "by status": {"status": "interrupted"},
        "by values": {"values": {"topic": "oil"}},
        "by ids": {"ids": ids[:2]},
    }.items():
        found = threads.search(metadata=stage.tag, select=["thread_id", "status"], **options)
        await note(label, found)
    of_graph = stage.tag | {"graph_id": "plain"}
    await note("by graph", threads.search(metadata=of_graph, select=["thread_id"]))
    await note("count", threads.count(metadata=stage.tag, status="idle"))


@scene
async def state_of_chat(stage, client, note):
    thread_id = await stage.ran("chat", says("add"))
    await client.runs.wait(thread_id, "chat", input=says("Thanks", id="mine"))
    await note("thread", client.threads.get(thread_id))
    await note("state", client.threads.get_state(thread_id))
    await note("history", client.threads.get_history(thread_id))


@scene
async def history(stage, client, note):
    threads, thread_id = client.threads, await stage.ran("plain", {"topic": "tea"})
    states = await note("all", threads.get_history(thread_id))
    middle = states[1]["checkpoint"]
    await note("limit", threads.get_history(thread_id, limit=1))
    await note("before", threads.get_history(thread_id, before={"configurable": middle}))
    await note("metadata", threads.get_history(thread_id, metadata={"source": "input"}))
    await note("at checkpoint", threads.get_state(thread_id, checkpoint=middle))
    by_id = await threads.get_state(thread_id, checkpoint_id=middle["checkpoint_id"])
    await note("at id", [by_id[key] for key in ("checkpoint_id", "values", "next", "tasks")])


@scene
async def paused_in_a_subgraph(stage, client, note):
    threads, thread_id = client.threads, await stage.ran("nested", {"topic": "tea"})
    await note("thread", threads.get(thread_id))
    state = await note("state", threads.get_state(thread_id))
    await note("with subgraphs", threads.get_state(thread_id, subgraphs=True))
    inner = state["tasks"][0]["checkpoint"]
    await note("inner state", threads.get_state(thread_id, checkpoint=inner))
    await note("inner history", threads.get_history(thread_id, checkpoint=inner))


@scene
async def private_keys(stage, client, note):
    thread_id = await stage.ran("tailored", {"topic": "tea"})
    await note("thread", client.threads.get(thread_id))
    await note("state", client.threads.get_state(thread_id))
