import uuid

from tests.parity.script import says, scene

TEA = {"topic": "tea"}


@scene
async def wait(stage, client, note):
    for graph, given in {
        "chat": says("add"),
        "nested_chat": says("Hello"),
        "plain": TEA,
        "parallel": {"topic": "tea jam oil"},
        "tailored": TEA,
        "delegating": TEA,
    }.items():
        await note(graph, client.runs.wait(await stage.thread(), graph, input=given))
    await note("with no thread", client.runs.wait(None, "plain", input=TEA))


@scene
async def forms_of_messages(stage, client, note):
    call = {"id": "call_1", "name": "add", "args": {"a": 1, "b": 2}}
    for label, messages in {
        "string": "Hello",
        "pair": [["user", "Hello"]],
        "typed": [{"type": "human", "content": "Hello", "id": "one", "name": "ann"}],
        "blocks": [{"type": "human", "content": [{"type": "text", "text": "Hello"}]}],
        "history": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Sum"},
            {"type": "ai", "content": "", "tool_calls": [call]},
            {"type": "tool", "content": "3", "tool_call_id": "call_1"},
            {"role": "user", "content": "Thanks"},
        ],
    }.items():
        await note(label, client.runs.wait(None, "chat", input={"messages": messages}))


@scene
async def in_the_background(stage, client, note):
    runs, thread_id, created = client.runs, await stage.thread(), []
    options = {"metadata": {"a": 1}, "on_run_created": created.append}
    run_id = (await note("create", runs.create(thread_id, "plain", input=TEA, **options)))["run_id"]
    await note("on_run_created", created)
    await note("join", runs.join(thread_id, run_id))
    await note("get", runs.get(thread_id, run_id))
    await runs.wait(thread_id, "plain", input={"topic": "jam"})
    await note("list", runs.list(thread_id, select=["run_id", "status", "thread_id"]))
    await note("page", runs.list(thread_id, limit=1, offset=1, select=["run_id"]))
    await note("by status", runs.list(thread_id, status="error"))


@scene
async def refusals(stage, client, note):
    runs, missing = client.runs, str(uuid.uuid4())
    await note("no thread", runs.create(missing, "plain", input=TEA))
    await note("no assistant", runs.create(await stage.thread(), str(uuid.uuid4()), input=TEA))
    await note("no graph", runs.create(await stage.thread(), "unknown", input=TEA))
    await note("no run", runs.get(await stage.thread(), missing))
    await note("no run to cancel", runs.cancel(await stage.thread(), missing))
    await note("no strategy", runs.create(missing, "plain", input=TEA, multitask_strategy="x"))
    await note("made", runs.wait(missing, "plain", input=TEA, if_not_exists="create"))


@scene
async def context_and_metadata(stage, client, note):
    runs = client.runs
    await note("context", runs.wait(None, "tailored", input=TEA, context={"tone": "warm"}))
    config = {"configurable": {"tone": "dry", "colour": "red"}}
    thread_id = await stage.thread(metadata={"of_thread": 1})
    options = {"config": config, "metadata": {"of_run": 2}}
    await note("config", runs.wait(thread_id, "introspecting", input=TEA, **options))


@scene
async def resume(stage, client, note):
    runs, thread_id = client.runs, await stage.thread()
    await note("paused", runs.wait(thread_id, "asking", input=TEA))
    await note("runs", runs.list(thread_id, select=["status"]))
    await note("thread", client.threads.get(thread_id))
    await note("resumed", runs.wait(thread_id, "asking", command={"resume": {"ok": True}}))
    await note("outline", stage.outline(thread_id))
    thread_id = await stage.ran("asking_twice", TEA)
    await note("first", runs.wait(thread_id, "asking_twice", command={"resume": "a"}))
    await note("second", runs.wait(thread_id, "asking_twice", command={"resume": "b"}))
    thread_id = await stage.ran("nested", TEA)
    await note("in a subgraph", runs.wait(thread_id, "nested", command={"resume": "yes"}))
    thread_id = await stage.ran("asking", TEA)
    await note("input in its place", runs.wait(thread_id, "asking", input={"topic": "jam"}))


@scene
async def resume_by_id(stage, client, note):
    thread_id = await stage.ran("parallel_asking", {"topic": "tea jam oil"})
    state = await note("state", client.threads.get_state(thread_id))
    first, *others = [task["interrupts"][0]["id"] for task in state["tasks"]]
    for label, ids in (("one", [first]), ("the others", others)):
        command = {"resume": dict.fromkeys(ids, label)}
        result = await client.runs.wait(thread_id, "parallel_asking", command=command)
        await note(f"{label}, still asked", result.get("__interrupt__"))
    await note("result", result)


@scene
async def failure(stage, client, note):
    runs, thread_id = client.runs, await stage.thread()
    await note("wait", runs.wait(thread_id, "failing", input={"topic": "bad"}, raise_error=False))
    await note("runs", runs.list(thread_id, select=["status"]))
    await note("thread", client.threads.get(thread_id))
    await note("state", client.threads.get_state(thread_id))
    await note("next run", runs.wait(thread_id, "failing", input=TEA))


@scene
async def cancel(stage, client, note):
    thread_id, run_id, _ = await stage.held()
    await note("running", stage.status(thread_id, run_id))
    await note("busy", (await client.threads.get(thread_id))["status"])
    await note("cancel", client.runs.cancel(thread_id, run_id, wait=True))
    await note("cancelled", stage.status(thread_id, run_id))
    await note("values", (await client.threads.get_state(thread_id))["values"])
    await note("next run", client.runs.wait(thread_id, "slow", input=TEA))


async def on_a_busy_thread(stage, client, note, strategy):
    thread_id, first_id, release = await stage.held()
    second = await client.runs.create(thread_id, "slow", input=TEA, multitask_strategy=strategy)
    if strategy in ("enqueue", None):
        await note("waiting", stage.status(thread_id, second["run_id"]))
        release()
    await note("second", client.runs.join(thread_id, second["run_id"]))
    await note("first", stage.status(thread_id, first_id))


@scene
async def busy_reject(stage, client, note):
    thread_id, run_id, release = await stage.held()
    second = client.runs.create(thread_id, "slow", input=TEA, multitask_strategy="reject")
    await note("second", second)
    release()
    await note("first", client.runs.join(thread_id, run_id))


@scene
async def busy_by_default(stage, client, note):
    await on_a_busy_thread(stage, client, note, None)


@scene
async def busy_enqueue(stage, client, note):
    await on_a_busy_thread(stage, client, note, "enqueue")


@scene
async def busy_interrupt(stage, client, note):
    await on_a_busy_thread(stage, client, note, "interrupt")


@scene
async def busy_rollback(stage, client, note):
    await on_a_busy_thread(stage, client, note, "rollback")


@scene
async def cancel_with_rollback(stage, client, note):
    thread_id, run_id, _ = await stage.held()
    await client.runs.cancel(thread_id, run_id, wait=True, action="rollback")
    await note("run", stage.status(thread_id, run_id))
    await note("next run", client.runs.wait(thread_id, "slow", input=TEA))


@scene
async def later_in_a_batch_or_deleted(stage, client, note):
    runs, thread_id = client.runs, await stage.thread()
    later = await runs.create(thread_id, "plain", input=TEA, after_seconds=3600)
    await note("later", stage.status(thread_id, later["run_id"]))
    await note("cancel_many", runs.cancel_many(thread_id=thread_id, run_ids=[later["run_id"]]))
    await note("cancelled", stage.status(thread_id, later["run_id"]))
    await note("delete", runs.delete(thread_id, later["run_id"]))
    await note("deleted", runs.list(thread_id))
    [kept] = await runs.create_batch(
        [{"assistant_id": "plain", "input": TEA, "on_completion": "keep"}]
    )
    await note("of a batch", runs.join(kept["thread_id"], kept["run_id"]))
