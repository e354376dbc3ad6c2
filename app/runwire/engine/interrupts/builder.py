"""A graph's questions as AG-UI interrupts.

Each ask has a `source`, which says how its answer gets back into the graph. Its `kind` is one of:
`value` (a node's `interrupt()`), `tool` (a tool's own), `batch` and `call` (the two modes of
`HumanInTheLoopMiddleware`), and `breakpoint` (a static one, or the end of the budget).
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ag_ui.core import Interrupt
from pydantic import BaseModel, PydanticUserError

from runwire.engine.agent import Agent
from runwire.engine.fingerprint import fingerprint
from runwire.engine.graphs import Graph, subgraph_at
from runwire.engine.internals.namespaces import node_path
from runwire.engine.internals.structure import declared_tools
from runwire.engine.interrupts.collector import Question
from runwire.engine.messages.convert import arguments_of, graph_call_id, new_id
from runwire.engine.tools.tool_uses import ToolUse
from runwire.engine.translation.tasks import Tasks
from runwire_protocol import inbox
from runwire_protocol.decisions import (
    Decision,
    form_of,
    is_schema,
    meaning_of,
    middleware_mode,
    question_of,
    schema_for,
)
from runwire_protocol.events import wire
from runwire_protocol.messages import marks_of, unanswered
from runwire_protocol.patch import diff
from runwire_protocol.questions import approvers_for, summary
from runwire_protocol.values import Json, digest, to_json
from runwire_protocol.view import View

# With the plain reason `tool_call`, CopilotKit makes up a result and hides the real one.
TOOL_CALL = "runwire:tool_call"
_DECISIONS = ("approve", "edit", "reject", "respond")
_MAX_SECONDS = 100 * 365 * 86400


@dataclass(frozen=True)
class Ask:
    body: Json
    """The AG-UI interrupt."""
    source: Json
    expires_seconds: float | None = None


def identity(body: Json, source: Json) -> str:
    """It is the same for two interrupts that put one question in one place."""
    place = [source.get(key) for key in ("task", "call", "index")]
    return digest([*place, source.get("exact", question_of(body, source))])


def exact(question: Any) -> Any:
    """Give a question as JSON, with a hash for each object of which people see only the class."""
    return to_json(question, opaque=_hash_of)


def _hash_of(value: Any) -> str:
    """Hash each object that it leads to, since `fingerprint` skips those that refer back."""
    found, seen, hashes = [value], {id(value)}, []

    def note(inner: Any) -> str:
        if id(inner) not in seen:
            seen.add(id(inner))
            found.append(inner)
        return ""

    for one in found:
        fields = None
        with suppress(Exception):
            fields = one.__getstate__()
        hashes.append(fingerprint([one, fields]))
        to_json(fields, opaque=note)
    return fingerprint(sorted(hashes))


def previous(earlier: Json, raw: Any) -> Json:
    """Give the mark by which an interrupt, whose value is `raw`, tells what it asked before."""
    before = earlier["metadata"]["langgraph"]["raw"]
    mark = {"id": earlier["id"], "message": earlier.get("message"), "question": before}
    return mark | {"args": marks_of(earlier).get("args"), "changes": list(diff(before, raw))}


class Asker:
    def __init__(self, agent: Agent, graph: Graph, view: View, tasks: Tasks) -> None:
        self._agent, self._graph, self._tasks = agent, graph, tasks
        self._open_calls = unanswered(view.messages)

    def asks(self, question: Question) -> Iterator[Ask]:
        task = self._tasks.get(question.task)
        raw = to_json(question.value)
        value = raw if isinstance(raw, dict) else {}
        source = _source_of(question, raw, task.namespace if task else "")
        lane, use = task.lane if task else None, question.use
        if (mode := middleware_mode(raw)) == "batch":
            actions = zip(value["action_requests"], value["review_configs"], strict=False)
            for index, (action, review) in enumerate(actions):
                own = source | {"kind": "batch", "index": index}
                own["allowed"] = review["allowed_decisions"]
                call = self._take_call(lane, name=action["name"], args=action["args"])
                yield self._gate(raw, own, lane, call, action, review)
        elif mode == "call":
            own = source | {"kind": "call", "allowed": _offered(question.schema)}
            call = self._take_call(lane, id=value["tool_call_id"])
            yield self._gate(raw, own, lane, call, value, {"allowed_decisions": own["allowed"]})
        elif requests := inbox.requests_in(raw):
            serving = self._call_of(use, lane, source)
            for index, request in enumerate(requests):
                yield self._inbox(raw, source | {"index": index}, lane, serving, request)
        else:
            if not question.place.is_validated:
                source["schema_is_advice"] = True
            if (declared := self._agent.answers_for(question.value)) is not None:
                source["answers"] = to_json(declared)
            yield self._plain(raw, source, lane, self._call_of(use, lane, source), question.schema)

    def _call_of(self, use: ToolUse | None, lane: str | None, source: Json) -> Json | None:
        """Find the call that an asking tool serves, and note in `source` what that tool takes."""
        if use is None:
            return None
        wanted = {"name": use.name, "args": use.given} if use.name else {"id": use.key}
        if call := self._take_call(lane, **wanted):
            takes = self._arguments_schema(source["namespace"], call["function"]["name"])
            source["parameters"] = list(takes.get("properties", ()))
            source["required"] = takes.get("required", [])
        return call

    def _inbox(
        self, raw: Any, source: Json, lane: str | None, serving: Json | None, request: Json
    ) -> Ask:
        name, arguments = request["action_request"]["action"], request["action_request"]["args"]
        call = serving or self._take_call(lane, name=name, args=arguments)
        if call and arguments_of(call) != arguments:
            source["keeps_call"] = True  # A tool may ask about some other action than its own call.
        action = {"name": name, "args": arguments, "description": request.get("description")}
        review = {"allowed_decisions": inbox.allowed_decisions(request)}
        return self._gate(raw, source, lane, call, action, review)

    def budget(self, limit: int, is_mid_step: bool) -> Ask:
        """Ask whether a run that has used up its budget is to go on."""
        source: Json = {"kind": "breakpoint", "key": "", "task": "", "namespace": ""}
        message = f"The agent has taken {limit:,} steps by itself. Go on?"
        if is_mid_step:
            # With the same budget, the step would only come to the same place again.
            source["budget"] = 10 * limit
            message = f"One step has gone round {limit:,} times. Start it again, with more room?"
        schema = self._verdict_schema(("approve", "reject"), {})
        schema["type"] = ["object", "boolean", "null"]
        fields = {"reason": "runwire:budget", "message": message, "response_schema": schema}
        ask = self._ask({"steps": limit}, source, None, None, fields)
        # Going on approves no action: each of those still asks all of its approvers.
        marks_of(ask.body)["approvers"] = 1
        return ask

    def breakpoint(self, namespace: str, nodes: Collection[str]) -> Ask:
        """Ask whether to go on. If just one tool call is pending, its arguments can be edited."""
        source = {"kind": "breakpoint", "key": "", "task": "", "namespace": namespace}
        call = self._open_calls[0][1] if len(self._open_calls) == 1 else None
        schema = self._verdict_schema(
            _DECISIONS[:3] if call else ("approve", "reject"),
            self._arguments_schema(namespace, call["function"]["name"]) if call else {},
        )
        schema["type"] = ["object", "boolean", "null"]
        raw = {"next": list(nodes), "toolCalls": [call for _, call in self._open_calls]}
        message = f"Go on to {', '.join(dict.fromkeys(nodes))}?"
        fields = {"reason": "runwire:breakpoint", "message": message, "response_schema": schema}
        return self._ask(raw, source, None, call, fields)

    def _take_call(self, lane: str | None, **wanted: Any) -> Json | None:
        """Find an open call by its id, or its name and arguments. One in this lane comes first."""
        calls = sorted(self._open_calls, key=lambda pair: pair[0].get("subagentRunId") != lane)
        for message, call in calls:
            facts = {"id": graph_call_id(call["id"]), "name": call["function"]["name"]}
            if all((facts | {"args": arguments_of(call)})[key] == wanted[key] for key in wanted):
                self._open_calls.remove((message, call))
                return call
        return None

    def _gate(
        self,
        raw: Any,
        source: Json,
        lane: str | None,
        call: Json | None,
        action: Json,
        review: Json,
    ) -> Ask:
        allowed = review["allowed_decisions"]
        arguments = review.get("args_schema") or self._arguments_schema(
            source["namespace"], action["name"]
        )
        fields = {
            "reason": TOOL_CALL,
            "message": _text(action.get("description")) or f"Run {action['name']}?",
            "response_schema": self._verdict_schema(allowed, arguments),
        }
        ask = self._ask(raw, source, lane, call, fields)
        ask.body["metadata"]["runwire"] |= {"tool": action["name"], "args": action["args"]}
        return ask

    def _plain(
        self, raw: Any, source: Json, lane: str | None, call: Json | None, schema: Any
    ) -> Ask:
        value = raw if isinstance(raw, dict) else {}
        fields = {
            "reason": _text(value.get("reason")) or "langgraph:interrupt",
            "message": summary(raw),
            "response_schema": schema_for(raw, to_json(schema)),
            "tool_call_id": _text(value.get("toolCallId") or value.get("tool_call_id")),
        }
        ask = self._ask(raw, source, lane, call, fields)
        marks_of(ask.body).update(_choices(ask))
        if "parameters" in source:
            marks_of(ask.body)["parameters"] = source["parameters"]
        return ask

    def _ask(
        self, raw: Any, source: Json, lane: str | None, call: Json | None, fields: Json
    ) -> Ask:
        value = raw if isinstance(raw, dict) else {}
        ours: Json = {"approvers": approvers_for(raw, self._agent.approvers)}
        if call:
            ours |= {"tool": call["function"]["name"], "args": arguments_of(call)}
            fields = fields | {"tool_call_id": call["id"]}
        metadata = {"langgraph": {"raw": raw}, "runwire": ours}
        body = wire(Interrupt(id=new_id(), subagent_run_id=lane, metadata=metadata, **fields))
        seconds = _number(value.get("expiresInSeconds") or value.get("expires_in_seconds"))
        return Ask(body, source, seconds or self._agent.approval_seconds)

    def _arguments_schema(self, namespace: str, tool_name: str) -> Json:
        graph = subgraph_at(self._graph, node_path(namespace))
        for name, tool in declared_tools(graph):
            if name == tool_name:
                schema: Any = tool.tool_call_schema
                if isinstance(schema, type) and issubclass(schema, BaseModel):
                    try:
                        schema = schema.model_json_schema()
                    except PydanticUserError:
                        break
                if is_schema(schema := to_json(schema)):
                    return dict(schema)
        return {"type": "object"}

    @staticmethod
    def _verdict_schema(allowed: Collection[str], arguments: Json) -> Json:
        answers = [True] * ("approve" in allowed or "edit" in allowed)
        answers += [False] * ("reject" in allowed or "respond" in allowed)
        properties: Json = {"approved": {"type": "boolean", "enum": answers}}
        properties["reason"] = {"type": "string"}
        schema = {"type": "object", "properties": properties, "required": ["approved"]}
        # A misspelt `editedArgs` must not approve the original arguments.
        schema |= {"additionalProperties": False}  # type: ignore[dict-item]
        if "respond" in allowed:
            properties["response"] = {"type": "string"}
        if "edit" in allowed:
            properties["editedArgs"] = {k: v for k, v in arguments.items() if k != "$defs"}
            schema |= {key: value for key, value in arguments.items() if key == "$defs"}
        return schema


def _source_of(question: Question, raw: Any, namespace: str) -> Json:
    """Say who asks, and where."""
    source: Json = {"key": question.interrupt_id, "task": question.task, "kind": "value"}
    source |= {"group": new_id(), "position": question.place.position, "namespace": namespace}
    if (in_full := exact(question.value)) != raw:
        source["exact"] = in_full
    if use := question.use:
        source |= {"kind": "tool", "call": use.key, "by_hand": use.name}
    elif question.place.call:
        source["call"] = question.place.call
    return source


def _choices(ask: Ask) -> Json:
    """Tell clients what `approve` and `deny` do, where the graph's own code takes the answer."""
    approval, denial = (
        meaning_of(ask.body, ask.source, Decision({"approved": yes}, is_verdict=True))
        for yes in (True, False)
    )
    choices: Json = {"onDeny": denial.effect}
    if form_of(ask.body, ask.source):
        choices["answers"] = {"approve": approval.answer}
        if denial.effect == "answer":
            choices["answers"]["deny"] = denial.answer
    return choices


def _offered(schema: Any) -> list[str]:
    """Give the decisions that the middleware's own schema for one call allows."""
    models = [schema, *schema.get("$defs", {}).values()] if isinstance(schema, dict) else []
    found = {model.get("properties", {}).get("type", {}).get("const") for model in models}
    return [decision for decision in _DECISIONS if decision in found] or list(_DECISIONS)


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _number(value: Any) -> float | None:
    return min(value, _MAX_SECONDS) if type(value) in (int, float) and value > 0 else None
