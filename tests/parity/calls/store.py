from tests.parity.script import scene


@scene
async def items(stage, client, note):
    store, top = client.store, stage.tag["scene"]
    await note("put", store.put_item([top, "ann"], "tea", {"cups": 2, "kind": "green"}))
    await store.put_item([top, "bob", "old"], "jam", {"cups": 0})
    await note("get", store.get_item([top, "ann"], "tea"))
    await note("missing", store.get_item([top, "ann"], "oil"))
    await note("by prefix", store.search_items([top, "bob"]))
    await note("by filter", store.search_items([top], filter={"cups": {"$gt": 1}}))
    await note("page", len((await store.search_items([top], limit=1, offset=1))["items"]))
    await note("namespaces", store.list_namespaces(prefix=[top]))
    await note("to a depth", store.list_namespaces(prefix=[top], max_depth=2))
    await note("by suffix", store.list_namespaces(prefix=[top], suffix=["old"]))
    await note("delete", store.delete_item([top, "ann"], "tea"))
    await note("deleted", store.get_item([top, "ann"], "tea"))


@scene
async def shared_with_graphs(stage, client, note):
    topic = stage.tag["scene"]
    await client.store.put_item(["graphs", topic], "given", {"cups": 2})
    await client.runs.wait(None, "remembering", input={"topic": topic})
    await note("kept", client.store.get_item(["graphs", topic], "kept"))
