"""Saving, changing and deleting assistants.

Invariant: a version is stored only with a context that its caller could have given a run. Each run
checks it again. No change alters a key of the metadata that a handler has stamped, or leaves the
assistant outside the caller's own filters.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from runwire.errors import Refusal, no_such
from runwire.runs.assistants import finding
from runwire.runs.assistants.assistant import Assistant
from runwire.runs.assistants.stored import assistant_in, record_of, searchable, stamped
from runwire.runs.control import contexts
from runwire.runs.services.deeds import Deed
from runwire.runs.services.node import Node
from runwire.runs.services.permits import Permit, as_id, authorize_agent
from runwire.store import assistants
from runwire.store.assistants import Saved
from runwire.store.database import Transaction
from runwire_protocol.values import Json, encode


async def create(node: Node, given: Assistant, may_exist: bool) -> Assistant:
    """Save it for the node's user. With `may_exist`, give the one that has its id, if any."""
    finding.check_turned_on(node)
    deed = Deed("create", metadata=given.metadata, resource="assistants")
    if_exists = "do_nothing" if may_exist else "raise"
    permit = await deed.ask(node, **_told(given.id, vars(given)), if_exists=if_exists)
    if finding.agent_named(node, given.id) or await assistants.find(node.db, given.id):
        return await _earlier(node, given.id, may_exist)
    assistant = replace(given, metadata=deed.metadata)
    _charge(node)
    await _check_context(node, assistant)
    _check_metadata(node, assistant, [permit])

    async def add(db: Transaction) -> Saved | None:
        await assistants.lock_owner(db, node.user_id)
        if not await assistants.add(db, node.user_id, given.id):
            return None
        limit = "max_user_assistants" if node.user else "max_ownerless_assistants"
        node.settings.check(limit, await assistants.count_own(db, node.user_id))
        return await _add_version(node, db, node.user_id, assistant, _stamps_of(deed))

    if row := await node.db.transact(add):
        return assistant_in(node.vault, row)
    return await _earlier(node, given.id, may_exist)


async def _earlier(node: Node, its_id: str, may_exist: bool) -> Assistant:
    try:
        if may_exist:
            return await finding.read(node, its_id)
    except Refusal as refusal:
        if refusal.status != 404:
            raise
    raise Refusal(409, "assistant_exists", "There is already an assistant with that id.")


async def update(node: Node, assistant_id: str, changes: Json, metadata: Json) -> Assistant:
    """Add a version. `changes` replace fields of `Assistant`, and `metadata` keys of its own."""
    its_id = id_to_change(node, assistant_id)
    deed = Deed("update", metadata=metadata, resource="assistants")
    permits = [await finding.permit_to_read(node, its_id)]
    permits.append(await deed.ask(node, **_told(its_id, changes), version=None))
    _charge(node)

    async def add(db: Transaction, seen: Saved, changed: Assistant) -> Saved | None:
        row = await finding.reached(db, its_id, *permits, lock=True)
        if row.version != seen.version:
            return None
        deed.check_keeps(row.stamps)
        return await _add_version(node, db, row.owner, changed, row.stamps | _stamps_of(deed))

    while True:  # A check may call a factory, so it is made with no lock held.
        seen = await finding.reached(node.db, its_id, *permits)
        before = assistant_in(node.vault, seen)
        merged = stamped(before.metadata | deed.metadata, _stamps_of(deed))
        changed = replace(before, **changes, metadata=merged)
        if changes.keys() & {"agent", "context", "configurable", "config"}:
            await _check_context(node, changed)
        _check_metadata(node, changed, permits)
        if row := await node.db.transact(partial(add, seen=seen, changed=changed)):
            return assistant_in(node.vault, row)


async def use_version(node: Node, assistant_id: str, version: int) -> Assistant:
    """Go back, or forward, to a version that it has."""
    if finding.agent_named(node, assistant_id):
        if version != 1:
            raise no_such("version")
        return await finding.read(node, assistant_id)
    its_id = id_to_change(node, assistant_id)
    deed = Deed("update", resource="assistants")
    permits = [await finding.permit_to_read(node, its_id)]
    permits.append(await deed.ask(node, **_told(its_id, {}), version=version))

    async def use(db: Transaction) -> Assistant:
        row = await finding.reached(db, its_id, *permits, lock=True)
        found = await assistants.versions(db, row, up_to=version, limit=1)
        if not found or found[0].version != version:
            raise no_such("version")
        wanted, stamps = assistant_in(node.vault, found[0]), row.stamps | _stamps_of(deed)
        wanted = replace(wanted, metadata=stamped(wanted.metadata, stamps))
        _check_metadata(node, wanted, permits)
        used = await assistants.use(db, its_id, version, searchable(wanted), stamps)
        return assistant_in(node.vault, used)

    return await node.db.transact(use)


def id_to_change(node: Node, assistant_id: str) -> str:
    finding.check_turned_on(node)
    if finding.agent_named(node, assistant_id):
        message = "Runwire does not serve changes to an agent's own assistant. Save one for it."
        raise Refusal(422, "not_served", message)
    return finding.saved_id(assistant_id)


def _told(its_id: str, fields: Json) -> Json:
    """Give what a handler is told. Of all that, it can change only the metadata."""
    context = fields.get("configurable", {}) | fields.get("context", {})
    config = fields.get("config", {}) | ({"configurable": context} if context else {})
    told = {"graph_id": fields.get("agent"), "name": fields.get("name")}
    return copy.deepcopy(
        {**told, "assistant_id": as_id(its_id), "config": config, "context": context}
    )


def _charge(node: Node) -> None:
    node.pace.charge(node.user_id or "", node.settings)


async def _check_context(node: Node, assistant: Assistant) -> None:
    if assistant.agent not in node.agents:
        raise no_such("agent")
    await authorize_agent(node, assistant.agent)
    node.settings.check("max_context_bytes", len(encode(assistant.config)))
    taken = await contexts.check_context(
        node, assistant.agent, assistant.context, assistant.configurable, assistant.id
    )
    contexts.check_part_fits(node, assistant.agent, taken.values)


def _check_metadata(node: Node, assistant: Assistant, permits: Sequence[Permit]) -> None:
    node.settings.check("max_metadata_bytes", len(encode(assistant.metadata)))
    if not all(permit.covers(node.user_id, assistant.metadata) for permit in permits):
        message = "With that metadata, the assistant would not pass the project's `auth`."
        raise Refusal(403, "forbidden", message)


def _stamps_of(deed: Deed) -> Json:
    return {key: deed.metadata.get(key) for key in deed.stamped}


async def _add_version(
    node: Node, db: Transaction, owner: str | None, assistant: Assistant, stamps: Json
) -> Saved:
    record = record_of(node.vault, assistant)
    version = await assistants.add_version(db, owner, assistant.id, record)
    node.settings.check("max_assistant_versions", version)
    return await assistants.use(db, assistant.id, version, searchable(assistant), stamps)
