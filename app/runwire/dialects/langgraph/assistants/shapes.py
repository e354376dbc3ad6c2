"""Assistants as the SDK posts and expects them."""

from typing import Any, Literal, NotRequired
from uuid import UUID

from pydantic import Field
from typing_extensions import TypedDict

from runwire.dialects.langgraph.errors import Body
from runwire.dialects.langgraph.listing import Paged, Sorted, time_of
from runwire.dialects.langgraph.runs.body import RunConfig
from runwire.errors import Refusal
from runwire.runs.assistants.assistant import Assistant
from runwire.runs.assistants.listing import SortKey, Wanted
from runwire_protocol.values import Json

_SORT_KEYS: dict[str, SortKey] = {
    "assistant_id": "id",
    "graph_id": "agent",
    "name": "folded_name",
    "created_at": "created_at",
    "updated_at": "updated_at",
}
_Field = Literal[
    "assistant_id",
    "graph_id",
    "name",
    "description",
    "config",
    "context",
    "created_at",
    "updated_at",
    "metadata",
    "version",
]


class AssistantChanges(Body):
    graph_id: str | None = None
    name: str | None = Field(default=None, max_length=1000)
    description: str | None = Field(default=None, max_length=32_000)
    metadata: Json = Field(default_factory=dict)
    config: RunConfig = RunConfig()
    context: Json | None = None

    def as_fields(self) -> Json:
        """Give the fields of `Assistant` that it sets. A context has two spellings."""
        named = {"agent": self.graph_id, "name": self.name, "description": self.description}
        fields: Json = {name: value for name, value in named.items() if value is not None}
        if config := self.config.model_dump(exclude_unset=True, exclude_none=True):
            configurable = config.pop("configurable", None)
            fields["config"] = config
            if configurable is not None and (configurable or not self.context):
                if self.context and self.context != configurable:
                    message = "Give `context` or `config.configurable`, not both."
                    raise Refusal(400, "invalid_context", message)
                return fields | {"context": {}, "configurable": configurable}
        if self.context is not None:
            fields |= {"context": self.context, "configurable": {}}
        return fields


class NewAssistant(AssistantChanges):
    graph_id: str
    assistant_id: UUID | None = None
    if_exists: Literal["raise", "do_nothing"] = "raise"


class AssistantFilter(Body):
    graph_id: str | None = None
    name: str | None = None
    metadata: Json = Field(default_factory=dict)

    @property
    def wanted(self) -> Wanted:
        return Wanted(agent=self.graph_id, name=self.name, metadata=self.metadata)


class AssistantSearch(AssistantFilter, Sorted):
    sort_by: Literal["assistant_id", "graph_id", "name", "created_at", "updated_at"] = "created_at"
    select: list[_Field] = Field(default_factory=list)

    @property
    def sort_key(self) -> SortKey:
        return _SORT_KEYS[self.sort_by]


class VersionSearch(Paged):
    metadata: Json = Field(default_factory=dict)


class ChosenVersion(Body):
    version: int = Field(ge=0, lt=2**31)


class ShownAssistant(TypedDict, total=False):
    """A search's `select` leaves fields out, and a version has no `updated_at`."""

    assistant_id: str
    graph_id: str
    name: str
    description: str | None
    config: Json
    context: Json
    metadata: Json
    version: int
    created_at: str
    updated_at: str


class DrawnGraph(TypedDict):
    nodes: list[Json]
    edges: list[Json]


class GraphSchemas(TypedDict):
    graph_id: NotRequired[str]
    input_schema: Any
    output_schema: Any
    state_schema: Any
    config_schema: Any
    context_schema: Any


def as_version(assistant: Assistant) -> ShownAssistant:
    values = assistant.values
    return {
        "assistant_id": assistant.id,
        "graph_id": assistant.agent,
        "name": assistant.name,
        "description": assistant.description,
        "config": assistant.config | ({"configurable": values} if values else {}),
        "context": values,
        "metadata": assistant.metadata,
        "version": assistant.version,
        "created_at": time_of(assistant.created_at),
    }


def shown(assistant: Assistant) -> ShownAssistant:
    return {**as_version(assistant), "updated_at": time_of(assistant.updated_at)}
