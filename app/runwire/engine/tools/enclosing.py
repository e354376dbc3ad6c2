"""Which tool's run is around a model call, a subgraph, an event or a question.

LangChain tells a callback only its direct parent. A `ToolNode` names its call in the metadata of
all that the tool runs, but a node that runs a tool by hand does not. So the parents are followed.
"""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

_METADATA_KEY = "runwire_tool_run"


class EnclosingTools:
    """Those of one pass. It is called from the graph's own threads."""

    def __init__(self) -> None:
        self._tool_runs: dict[UUID | None, UUID] = {}

    def tool_started(self, run_id: UUID) -> None:
        self._tool_runs[run_id] = run_id

    def chain_started(self, run_id: UUID, parent_id: UUID | None) -> None:
        if tool_run := self.tool_run_of(parent_id):
            self._tool_runs[run_id] = tool_run

    def tool_run_of(self, run_id: UUID | None) -> UUID | None:
        """Give the nearest tool's run that this run is inside. A tool's is itself."""
        return self._tool_runs.get(run_id)

    def added_to(self, metadata: dict[str, Any], run_id: UUID | None) -> dict[str, Any]:
        """Give metadata that carries `tool_run_of(run_id)` to the event loop, for `tool_run_in`."""
        tool_run = self.tool_run_of(run_id)
        return metadata | {_METADATA_KEY: tool_run} if tool_run else metadata


def tool_run_in(metadata: Mapping[str, Any]) -> UUID | None:
    return metadata.get(_METADATA_KEY)
