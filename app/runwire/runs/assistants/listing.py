"""Lists of assistants, the agents among them, and of an assistant's versions."""

from dataclasses import dataclass, field

from runwire.errors import no_such
from runwire.runs.assistants import finding
from runwire.runs.assistants.assistant import Assistant, of_agent
from runwire.runs.assistants.stored import assistant_in, metadata_in, searchable
from runwire.runs.services.deeds import Deed
from runwire.runs.services.filters import contains
from runwire.runs.services.node import Node
from runwire.runs.services.permits import runnable_agents
from runwire.store import assistants
from runwire.store.assistants import Saved, Search, Unsaved
from runwire.store.assistants import SortKey as SortKey
from runwire_protocol.values import Json

_LAST_VERSION = 2**31 - 1
_VERSIONS_AT_ONCE = 100


@dataclass(frozen=True, kw_only=True)
class Wanted:
    agent: str | None = None
    name: str | None = None
    metadata: Json = field(default_factory=dict)


async def count(node: Node, wanted: Wanted) -> int:
    return await assistants.count(node.db, await _search_for(node, wanted, limit=0, offset=0))


async def search(
    node: Node, wanted: Wanted, sort_by: SortKey, descending: bool, limit: int, offset: int
) -> tuple[list[Assistant], int]:
    """Give a page, and how many there are in all."""
    asked = await _search_for(node, wanted, limit, offset)
    ids = await assistants.page_of_ids(node.db, asked, sort_by, descending, limit, offset)
    found = {one.id: of_agent(node, one.found_by.agent) for one in asked.unsaved}
    for row in await assistants.find_all(node.db, ids):
        found[row.id] = assistant_in(node.vault, row)
    return [found[each] for each in ids if each in found], await assistants.count(node.db, asked)


async def _search_for(node: Node, wanted: Wanted, limit: int, offset: int) -> Search:
    """Agents are the project's own, so a handler's filter hides none."""
    finding.check_turned_on(node)
    deed = Deed("search", metadata=wanted.metadata, resource="assistants")
    permit = await deed.ask(node, graph_id=wanted.agent, limit=limit, offset=offset)
    if wanted.agent is not None and wanted.agent not in node.agents:
        raise no_such("agent")
    runnable = await runnable_agents(node)
    agents = [of_agent(node, name) for name in runnable]
    return Search(
        owner=node.user_id,
        reach=deed.narrowed(permit).conditions,
        unsaved=[Unsaved(agent.id, searchable(agent), agent.created_at) for agent in agents],
        barred_agents=[name for name in node.agents if name not in runnable],
        agent=wanted.agent,
        name=wanted.name,
        metadata=wanted.metadata,
    )


async def versions(
    node: Node, assistant_id: str, metadata: Json, limit: int, offset: int
) -> list[Assistant]:
    """Give those whose metadata contains `metadata`, the newest first."""
    finding.check_turned_on(node)
    if finding.agent_named(node, assistant_id):
        agent = await finding.read(node, assistant_id)
        return [agent][offset:] if contains(agent.metadata, metadata) else []
    row, up_to = await finding.readable(node, assistant_id), _LAST_VERSION
    found: list[Saved] = []
    while len(found) < offset + limit and up_to:
        read = await assistants.versions(node.db, row, up_to, _VERSIONS_AT_ONCE)
        found += [version for version in read if contains(metadata_in(version), metadata)]
        up_to = read[-1].version - 1 if read else 0
    return [assistant_in(node.vault, version) for version in found[offset : offset + limit]]
