"""Showing tool calls: their labels, their artifacts and their results."""

import contextlib
from collections import ChainMap
from collections.abc import Mapping
from functools import cached_property
from itertools import takewhile
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool

from runwire.engine.agent import Agent, Artifact
from runwire.engine.claim_gate.rules import words_of
from runwire.engine.context import frontend
from runwire.engine.graphs import Graph, with_subgraphs
from runwire.engine.internals.structure import declared_tools
from runwire.engine.messages import files
from runwire.engine.messages.convert import arguments_of, content_in, metadata_in
from runwire.engine.record.log import Log
from runwire.engine.tools import artifacts
from runwire.engine.tools.served_calls import ServedCalls
from runwire_protocol import events
from runwire_protocol.marks import CutReason, Marks, Metadata, marks, marks_of, with_own
from runwire_protocol.messages import ToolCall, calls_of, this_turn, tool_result
from runwire_protocol.values import parse, to_json

MOST_STAND_INS = 3
"""In a turn. A model whose every reply is too long would otherwise be asked again without end."""


class ToolDisplay:
    def __init__(self, agent: Agent, graph: Graph, log: Log, served: ServedCalls) -> None:
        self._agent, self._graph, self._log, self._served = agent, graph, log, served
        self._previewed: dict[str, int] = {}
        """For each call with a live artifact, how much of its arguments that shows."""
        self.offered: set[str] = set()
        """The names of the tools that model calls have been given."""
        self.met: dict[str, BaseTool] = {}
        """Those of the subgraphs that have run. LangGraph lists only some of them beforehand."""

    @cached_property
    def _declared(self) -> Mapping[str, BaseTool]:
        """The tools of the `ToolNode`s in the graph and its subgraphs."""
        graphs = with_subgraphs(self._graph)
        return ChainMap(self.met, dict(pair for graph in graphs for pair in declared_tools(graph)))

    @property
    def served_names(self) -> set[str]:
        """The names of the tools that a `ToolNode` or the frontend runs."""
        return {*self._declared, *frontend.tool_names(self._log.record.turn.frontend)}

    @property
    def names(self) -> set[str]:
        return self.served_names | self.offered

    def is_frontends_alone(self, call: ToolCall) -> bool:
        """Tell whether a call awaits the frontend's result, and names no tool of the graph's.

        By declaring a tool of the same name, a client must not replace a failure or a denial.
        """
        is_the_graphs = call["function"]["name"] in self._declared
        return not is_the_graphs and call["id"] in frontend.open_calls(self._log)

    def may_stand_in(self, name: str) -> bool:
        """Tell whether a `ToolNode` is to get a stand-in for a cut call of this tool."""
        calls = [call for reply in this_turn(self._log.view.messages) for call in calls_of(reply)]
        if sum(marks_of(call).get("cut") == "length" for call in calls) >= MOST_STAND_INS:
            return False
        return bool(self._declared) and name in self.served_names

    def may_grow(self, name: str) -> bool:
        """Tell whether a streamed name is only the start of a tool's."""
        names = self.names
        return name not in names and any(other.startswith(name) for other in names)

    def _tool_metadata(self, name: str, key: str) -> Any:
        tool = self._declared.get(name)
        return (tool.metadata or {}).get(key) if tool else None

    def label(self, name: str, cut: CutReason | None = None) -> Metadata:
        """Give the metadata of a call. `cut` is why it is broken."""
        label = self._agent.labels.get(name) or self._tool_metadata(name, "label")
        name_in_words = " ".join(words_of(name)).capitalize()
        broken: Marks = {"partial": True, "cut": cut} if cut else {}
        return {"runwire": {"label": to_json(str(label or name_in_words or name)), **broken}}

    def _artifact(self, name: str) -> Artifact | None:
        artifact = self._agent.artifacts.get(name) or self._tool_metadata(name, "artifact")
        is_frontends = name in frontend.tool_names(self._log.record.turn.frontend)
        return artifact if isinstance(artifact, Artifact) and not is_frontends else None

    def start(self, call_id: str, name: str, message_id: str, lane: str | None) -> None:
        self._log.emit(events.call_start(call_id, name, message_id, lane, self.label(name)))
        if artifact := self._artifact(name):
            artifacts.begin(self._log, artifact, call_id, lane)
            if artifact.live:
                self._previewed[call_id] = 0

    def add_arguments(self, call_id: str, delta: str, lane: str | None) -> None:
        self._log.emit(events.call_delta(call_id, delta, lane))
        if call_id in self._previewed:
            # Each preview parses all the arguments so far, so it waits for them to grow by 5%.
            self._preview(call_id, min_growth=self._previewed[call_id] // 20)

    def end(self, call_id: str, lane: str | None, cut: CutReason | None = None) -> None:
        if call_id in self._previewed:
            self._preview(call_id, min_growth=0)
        name = self._log.view.open_calls[call_id].call["function"]["name"]
        self._log.emit(events.call_end(call_id, lane, self.label(name, cut) if cut else None))

    def _preview(self, call_id: str, min_growth: int) -> None:
        arguments = self._log.view.open_calls[call_id].call["function"]["arguments"]
        if len(arguments) - self._previewed[call_id] > min_growth:
            self._previewed[call_id] = len(arguments)
            artifacts.preview(self._log, call_id, arguments)

    def show_result(
        self, message_id: str, call: ToolCall, given: ToolMessage, lane: str | None, is_aside: bool
    ) -> None:
        log, calls = self._log, self._log.record.calls
        was_made = call["id"] not in calls.skipped or call["id"] in self._served.succeeded
        ok = given.status != "error" and was_made and "cut" not in marks_of(call)
        if "status" not in given.model_fields_set:
            # A loop that catches a tool's error seldom says so in the result's status.
            ok = ok and self._served.succeeded.get(call["id"], True)
        result = tool_result(message_id, call["id"], content_in(given), lane, ok)
        if ok and not is_aside and self._answers_directly(call):
            result["metadata"] = marks(status="succeeded", phase="final")
        result["metadata"] = with_own(metadata_in(given), result["metadata"])
        log.emit(events.call_result(result := files.by_address(log, result)))
        calls.note_result(call["id"], log.view.cursor)
        if artifact := self._artifact(call["function"]["name"]):
            data = given.artifact
            if data is None:
                data = (
                    arguments_of(call)
                    if artifact.live
                    else _data_in(files.text_with_file(log, result))
                )
            artifacts.fill(log, call["id"], data, ok)

    def _answers_directly(self, call: ToolCall) -> bool:
        """An agent ends with its tools' results only if each of them is `return_direct`."""
        if not self._returns_direct(call):
            return False
        replies = map(calls_of, this_turn(self._log.view.messages))
        return any(call in calls and all(map(self._returns_direct, calls)) for calls in replies)

    def unmark_answers(self, lane: str | None) -> None:
        """A model is about to read the newest results, so its graph ignores `return_direct`."""
        for result in takewhile(lambda m: m["role"] == "tool", reversed(self._log.view.messages)):
            if "phase" in marks_of(result) and result.get("subagentRunId") == lane:
                metadata = result["metadata"] | marks(status="succeeded")
                self._log.record.drafts.revise(result | {"metadata": metadata})

    def _returns_direct(self, call: ToolCall) -> bool:
        tool = self._declared.get(call["function"]["name"])
        return tool is not None and tool.return_direct


def _data_in(text: str) -> Any:
    with contextlib.suppress(ValueError):
        return parse(text)
    return {"text": text}
