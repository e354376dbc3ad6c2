"""The JSON that CopilotKit's client expects of a runtime."""
# The keys are spelled as on the wire.
# ruff: noqa: N815

from typing import Literal, NotRequired

from runwire_protocol.responses import AgentInfo, Event, Paged, ThreadSummary
from runwire_protocol.values import Json
from runwire_protocol.wire_objects import WireObject


class ThreadEndpoints(WireObject):
    list: bool
    inspect: bool
    mutations: bool
    realtimeMetadata: bool


class SingleRoute(WireObject):
    resourceOperations: bool
    threadEndpoints: ThreadEndpoints


class SurfacesInfo(WireObject):
    enabled: bool
    agents: list[str]
    """Those to which a page sends its catalog."""


class RuntimeInfo(WireObject):
    version: str
    mode: Literal["sse"]
    agents: dict[str, AgentInfo]
    suggestions: bool
    threadEndpoints: ThreadEndpoints
    singleRoute: SingleRoute
    audioFileTranscriptionEnabled: bool
    telemetryDisabled: bool
    a2uiEnabled: bool
    a2ui: NotRequired[SurfacesInfo]


class StopResult(WireObject):
    stopped: bool
    message: NotRequired[str]
    """Why nothing was stopped."""


class ThreadRecord(ThreadSummary):
    agentId: str
    """The name by which the client asked for the agent, which may be `default`."""


class ThreadRecordPage(Paged):
    threads: list[ThreadRecord]


class DeletedThread(WireObject):
    threadId: str
    deleted: bool


class InspectedMessages(WireObject):
    messages: list[Json]
    """AG-UI's messages, with `content` as text, and with `name` and `args` on each tool call."""


class InspectedState(WireObject):
    state: Json


class InspectedEvents(WireObject):
    events: list[Event]


Inspection = InspectedMessages | InspectedState | InspectedEvents
Answer = RuntimeInfo | StopResult | ThreadRecord | ThreadRecordPage | DeletedThread | Inspection
"""Whatever the single endpoint may answer in JSON."""
