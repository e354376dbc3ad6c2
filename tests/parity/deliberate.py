"""What differs on purpose. Each has its row in the table "What differs" of the docs.

An entry names single fields, and excuses no result as a whole.
"""

import re
from dataclasses import dataclass

from tests.parity.compare import ABSENT


@dataclass(frozen=True)
class Deliberate:
    row: str
    """Words of its row."""
    path: str
    """A pattern for the end of a difference's path."""
    only_if_absent: bool = False
    """Runwire may lack the field, but not have another value for it."""

    def covers(self, difference):
        if self.only_if_absent and difference.ours != ABSENT:
            return False
        return bool(re.search(f"(^|/)({self.path})$", difference.path))


_OF_SERVER = (
    "user_id|run_attempt|__[a-z_]+"
    "|langgraph_(version|api_version|api_url|plan|host|request_id|auth_[a-z_]+)"
)
_OF_PARENT_TASK = "checkpoint_(map|ns)|langgraph_(step|node|triggers|path|checkpoint_ns)"
_CHUNKS = r"\d+/data/1"

DELIBERATE = [
    Deliberate(
        "The metadata of a checkpoint, a run or a chunk has facts about the server",
        f"(metadata|configurable|{_CHUNKS})/({_OF_SERVER})|metadata/({_OF_PARENT_TASK})",
        only_if_absent=True,
    ),
    Deliberate(
        "A chunk's metadata has the run's metadata",
        f"{_CHUNKS}/(created_by|lc_versions/langchain)",
    ),
    Deliberate("a graph's `assistant_id` is the UUID", f"{_CHUNKS}/assistant_id"),
    Deliberate(
        "has the error's text",
        r"(__error__|thread/error|streams.of_a_failure/stream/\d+/data)/(error|message)"
        "|runs.failure/state/tasks/0/error",
    ),
    Deliberate(
        "A stop or a failure adds no checkpoint",
        "runs.failure/state/metadata/(source|step|run_id|created_by)",
    ),
    Deliberate(
        "`update_state` is no run", "forks.update_state/state/metadata/(run_id|assistant_id)"
    ),
    Deliberate(
        "The result of the task `__start__`",
        r"threads.state_of_chat/history/(2|7)/tasks/0/result/messages/0/"
        "(role|type|name|additional_kwargs|response_metadata)",
    ),
    Deliberate(
        "A reply that is sent back",
        "forks.update_messages/changed/messages/1/"
        "(usage_metadata|additional_kwargs/(usage_metadata|invalid_tool_calls))",
    ),
    Deliberate(
        "`set_latest` keeps the context", "assistants.saved/(set_latest|search/0)/context/tone"
    ),
]
