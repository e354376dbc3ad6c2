"""A run as the SDK knows it."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from pydantic import RootModel
from typing_extensions import TypedDict

from runwire.runs.assistants.assistant import id_of_agent
from runwire.runs.reading.noted_runs import Noted
from runwire_protocol.statuses import RunStatus
from runwire_protocol.values import Json

Status: TypeAlias = Literal["pending", "running", "error", "success", "timeout", "interrupted"]

STATUSES: Mapping[RunStatus, Status] = {
    "queued": "pending",
    "running": "running",
    "succeeded": "success",
    "interrupted": "success",  # To the SDK, a run that pauses has done its part.
    "cancelled": "interrupted",
    "failed": "error",
}
_USUAL_KWARGS: Json = {
    "config": {},
    "context": {},
    "stream_mode": ["values"],
    "interrupt_before": None,
    "interrupt_after": None,
    "webhook": None,
    "feedback_keys": None,
    "temporary": False,
    "subgraphs": False,
    "resumable": False,
    "checkpoint_during": True,
    "durability": "async",
}


class LangGraphRun(TypedDict):
    run_id: str
    thread_id: str
    assistant_id: str
    metadata: Json
    status: Status
    kwargs: Json
    multitask_strategy: str
    created_at: str
    updated_at: str
    langsmith_session_name: None


class LangGraphRuns(RootModel[list[Json]]):
    """Each is a `LangGraphRun`, or the fields of one that were selected."""


class LangGraphOutcome(RootModel[Any]):
    """The state that a run leaves, with any `__interrupt__`. If it has failed, only `__error__`."""


def run_of(noted: Noted) -> LangGraphRun:
    run, note = noted.run, noted.note
    assistant_id = note.get("assistant_id") or id_of_agent(noted.agent)
    given = {"input": note.get("input"), "command": note.get("command")}
    ids = {"graph_id": noted.agent, "assistant_id": assistant_id}
    metadata = note.get("metadata", {"created_by": "system"}) | ids
    kwargs = given | _USUAL_KWARGS | note.get("kwargs", {})
    configurable = ids | {"run_id": run["id"], "thread_id": run["threadId"]}
    kwargs["config"] = kwargs["config"] | {"configurable": configurable, "metadata": metadata}
    return {
        "run_id": run["id"],
        "thread_id": run["threadId"],
        "assistant_id": assistant_id,
        "metadata": metadata,
        "status": STATUSES[run["status"]],
        "kwargs": kwargs,
        "multitask_strategy": note.get("multitask_strategy", "enqueue"),
        "created_at": run["createdAt"],
        "updated_at": run["endedAt"] or run["startedAt"] or run["createdAt"],
        "langsmith_session_name": None,
    }
