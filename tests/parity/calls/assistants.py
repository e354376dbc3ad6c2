import uuid

from tests.parity.script import scene


async def of_graph(client, name):
    found = await client.assistants.search(graph_id=name, metadata={"created_by": "system"})
    return found[0]["assistant_id"]


@scene
async def each_graph_is_one(stage, client, note):
    await note("search", client.assistants.search(graph_id="chat"))
    assistant_id = await of_graph(client, "chat")
    await note("its id, to the letter", " ".join(assistant_id))
    await note("get", client.assistants.get(assistant_id))
    await note("count", client.assistants.count(graph_id="chat"))
    await note("missing", client.assistants.get(str(uuid.uuid4())))


@scene
async def graphs_and_schemas(stage, client, note):
    for name in ("chat", "plain", "nested", "parallel", "tailored"):
        assistant_id = await of_graph(client, name)
        await note(f"graph of {name}", client.assistants.get_graph(assistant_id))
        await note(f"schemas of {name}", client.assistants.get_schemas(assistant_id))
    nested = await of_graph(client, "nested")
    await note("graph by name", client.assistants.get_graph("plain"))
    await note("xray", client.assistants.get_graph(nested, xray=True))
    await note("subgraphs", client.assistants.get_subgraphs(nested, recurse=True))
    await note("one subgraph", client.assistants.get_subgraphs(nested, namespace="inner"))


@scene
async def saved(stage, client, note):
    assistants, given = client.assistants, {"topic": "tea"}
    options = {"metadata": stage.tag, "name": "Warm", "description": "Kind."}
    made = await note("create", assistants.create("tailored", context={"tone": "warm"}, **options))
    its_id = made["assistant_id"]
    await note("again", assistants.create("tailored", assistant_id=its_id))
    await note("kept", assistants.create("tailored", assistant_id=its_id, if_exists="do_nothing"))
    await note("of no graph", assistants.create("unknown"))
    await note("run", client.runs.wait(None, its_id, input=given))
    await note("run's context", client.runs.wait(None, its_id, input=given, context={"length": 2}))
    await note("update", assistants.update(its_id, context={"tone": "dry"}, metadata={"a": 1}))
    await note("updated run", client.runs.wait(None, its_id, input=given))
    await note("versions", assistants.get_versions(its_id))
    await note("set_latest", assistants.set_latest(its_id, 1))
    await note("search", assistants.search(metadata=stage.tag))
    await note("select", assistants.search(metadata=stage.tag, select=["name", "version"]))
    await note("count", assistants.count(metadata=stage.tag))
    await note("delete", assistants.delete(its_id))
    await note("deleted", assistants.get(its_id))
