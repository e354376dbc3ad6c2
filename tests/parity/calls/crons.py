import uuid

from tests.parity.script import scene

OPTIONS = {"schedule": "0 3 1 1 *", "input": {"topic": "tea"}}


@scene
async def upkeep(stage, client, note):
    crons = client.crons
    cron = await note("create", crons.create("plain", metadata=stage.tag, **OPTIONS))
    await note("search", crons.search(metadata=stage.tag))
    await note("update", crons.update(cron["cron_id"], schedule="0 4 1 1 *", enabled=False))
    await note("count", crons.count(metadata=stage.tag))
    await note("delete", crons.delete(cron["cron_id"]))
    await note("deleted", crons.search(metadata=stage.tag))
    await note("missing", crons.delete(str(uuid.uuid4())))
    await note("no schedule", crons.create("plain", schedule="often"))


@scene
async def on_a_thread(stage, client, note):
    crons, thread_id = client.crons, await stage.thread()
    cron = await note("create", crons.create_for_thread(thread_id, "plain", **OPTIONS))
    await note("search", crons.search(thread_id=thread_id, select=["cron_id", "schedule"]))
    await note("delete", crons.delete(cron["cron_id"]))
