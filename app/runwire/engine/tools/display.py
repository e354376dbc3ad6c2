"""Showing tool calls: their labels, their artifacts and their results."""

import contextlib
from functools import cached_property
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode

from runwire.engine.agent import Agent, Artifact
from runwire.engine.claim_gate.rules import words_of
from runwire.engine.context import frontend
from runwire.engine.graphs import Graph
from runwire.engine.messages.convert import arguments_of, content_in
from runwire.engine.record.log import Log
from runwire.engine.tools import artifacts
from runwire.engine.tools.tool_runs import ToolRuns
from runwire_protocol import events
from runwire_protocol.messages import marks, showable, text_of
from runwire_protocol.values import Json, parse, to_json


class ToolDisplay:
    def __init__(self, agent: Agent, graph: Graph, log: Log, runs: ToolRuns) -> None:
        self._agent, self._graph, self._log, self._runs = agent, graph, log, runs
        self._sketched: dict[str, int] = {}
        """For each call with a live artifact, how much of its arguments that shows."""
        self.offered: set[str] = set()
        """The names of the tools that model calls have been given."""

    @cached_property
    def _declared(self) -> dict[str, BaseTool]:
        graphs = [self._graph, *(graph for _, graph in self._graph.get_subgraphs(recurse=True))]
        nodes = [node.bound for graph in graphs for node in getattr(graph, "nodes", {}).values()]
        tool_nodes = [node for node in nodes if isinstance(node, ToolNode)]
        return {name: tool for node in tool_nodes for name, tool in node.tools_by_name.items()}

    @property
    def names(self) -> set[str]:
        return {
            *self._declared,
            *self.offered,
            *frontend.tool_names(self._log.record.turn.frontend),
        }

    def only_the_page_has(self, call: Json) -> bool:
        """By naming a tool of the graph's, a page must not get to replace its failure or denial."""
        is_the_graphs = call["function"]["name"] in self._declared
        return not is_the_graphs and call["id"] in frontend.open_calls(self._log)

    def may_grow(self, name: str) -> bool:
        """Tell whether a streamed name is only the start of a tool's."""
        names = self.names
        return name not in names and any(other.startswith(name) for other in names)

    def _about(self, name: str, key: str) -> Any:
        tool = self._declared.get(name)
        return (tool.metadata or {}).get(key) if tool else None

    def label(self, name: str) -> Json:
        """Give the metadata of a call's start."""
        label = self._agent.labels.get(name) or self._about(name, "label")
        return marks(label=to_json(str(label or " ".join(words_of(name)).capitalize() or name)))

    def _artifact(self, name: str) -> Artifact | None:
        artifact = self._agent.artifacts.get(name) or self._about(name, "artifact")
        is_the_pages = name in frontend.tool_names(self._log.record.turn.frontend)
        return artifact if isinstance(artifact, Artifact) and not is_the_pages else None

    def start(self, call_id: str, name: str, message_id: str, lane: str | None) -> None:
        self._log.emit(events.call_start(call_id, name, message_id, lane, self.label(name)))
        if artifact := self._artifact(name):
            artifacts.begin(self._log, artifact, call_id, lane)
            if artifact.live:
                self._sketched[call_id] = 0

    def add_arguments(self, call_id: str, delta: str, lane: str | None) -> None:
        self._log.emit(events.call_delta(call_id, delta, lane))
        if call_id in self._sketched:
            # Each look parses all of them, so long ones are looked at less often.
            self._sketch(call_id, least=self._sketched[call_id] // 20)

    def end(self, call_id: str, lane: str | None) -> None:
        if call_id in self._sketched:
            self._sketch(call_id, least=0)
        self._log.emit(events.call_end(call_id, lane))

    def _sketch(self, call_id: str, least: int) -> None:
        arguments = self._log.view.calls[call_id][1]["function"]["arguments"]
        if len(arguments) - self._sketched[call_id] > least:
            self._sketched[call_id] = len(arguments)
            artifacts.sketch(self._log, call_id, arguments)

    def show_result(
        self, message_id: str, call: Json, given: ToolMessage, lane: str | None
    ) -> None:
        log, calls = self._log, self._log.record.calls
        was_made = call["id"] not in calls.skipped or call["id"] in self._runs.succeeded
        ok = given.status != "error" and was_made
        if "status" not in given.model_fields_set:
            # A loop that catches a tool's error seldom says so in the result's status.
            ok = ok and self._runs.succeeded.get(call["id"], True)
        result = events.tool_result(message_id, call["id"], content_in(given), lane, ok)
        log.emit(events.call_result(result := showable(result)))
        calls.note_result(call["id"], log.view.cursor)
        if artifact := self._artifact(call["function"]["name"]):
            data = given.artifact
            if data is None:
                data = arguments_of(call) if artifact.live else _data_in(text_of(result))
            artifacts.fill(log, call["id"], data, ok)


def _data_in(text: str) -> Any:
    with contextlib.suppress(ValueError):
        return parse(text)
    return {"text": text}
