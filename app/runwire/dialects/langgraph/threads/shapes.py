"""A thread as the SDK has it."""

from datetime import UTC, datetime
from typing import Any, Literal, NotRequired, TypeAlias

from pydantic import RootModel
from typing_extensions import TypedDict

from runwire.runs.assistants.assistant import id_of_agent
from runwire.runs.reading.thread_search import Condition, Contents, Standing
from runwire_protocol.values import Json

Status: TypeAlias = Literal["idle", "busy", "interrupted", "error"]

STATUSES: dict[Condition, Status] = {
    "idle": "idle",
    "running": "busy",
    "interrupted": "interrupted",
    "failed": "error",
}


class LangGraphThread(TypedDict):
    thread_id: str
    created_at: str
    updated_at: str
    state_updated_at: str
    metadata: Json
    status: Status
    config: Json
    values: Any
    error: NotRequired[Json | None]
    interrupts: NotRequired[Json]
    ttl: NotRequired[Json | None]


class LangGraphThreads(RootModel[list[Json]]):
    """Each is a `LangGraphThread`, or the fields of one that were selected."""


class LangGraphThreadCount(RootModel[int]):
    pass


class LangGraphState(RootModel[Json]):
    """The SDK's `ThreadState`, or the fields of one that were selected."""


class LangGraphStates(RootModel[list[LangGraphState]]):
    pass


def timestamp(at: datetime) -> str:
    return at.astimezone(UTC).isoformat()


def metadata_of(thread: Standing) -> Json:
    """A thread that began in any dialect says which graph and assistant it is of."""
    if not thread.agent:
        return thread.metadata
    return {"graph_id": thread.agent, "assistant_id": id_of_agent(thread.agent)} | thread.metadata


def thread_of(contents: Contents) -> LangGraphThread:
    thread = contents.thread
    shown: LangGraphThread = {
        "thread_id": thread.id,
        "created_at": timestamp(thread.created_at),
        "updated_at": timestamp(thread.updated_at),
        "state_updated_at": timestamp(thread.state_updated_at),
        "metadata": metadata_of(thread),
        "status": STATUSES[thread.condition],
        # A run's context is sealed, and may hold secrets.
        "config": {"configurable": {}} if thread.agent else {},
        "values": contents.values,
    }
    if thread.agent:
        error = thread.error
        shown["error"] = {"error": error["code"], "message": error["message"]} if error else None
        shown["interrupts"] = contents.interrupts
    return shown
