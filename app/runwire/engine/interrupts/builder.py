"""Making interrupts of a graph's questions, its breakpoints and the end of its budget."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from runwire.engine.agent import Agent
from runwire.engine.internals.structure import Graph
from runwire.engine.interrupts.collector import OpenQuestion
from runwire.engine.interrupts.exact import exact_json
from runwire.engine.interrupts.open_calls import OpenCalls, args_schema_of
from runwire.engine.messages.convert import arguments_of, new_id
from runwire.engine.translation.tasks import Tasks
from runwire_protocol.interrupts import questions
from runwire_protocol.interrupts.body import InterruptBody, InterruptMarks, metadata_for
from runwire_protocol.interrupts.forms import agent_inbox, middleware
from runwire_protocol.interrupts.forms.base import Review, offered_schema
from runwire_protocol.interrupts.forms.breakpoint import breakpoint_schema
from runwire_protocol.interrupts.meaning import verdict_marks
from runwire_protocol.interrupts.sources import (
    BreakpointSource,
    InterruptSource,
    MiddlewareBatchSource,
    MiddlewareCallSource,
    NodeSource,
    OwnCodeSource,
    ToolSignature,
    ToolSource,
)
from runwire_protocol.interrupts.spec import InterruptSpec
from runwire_protocol.messages import ToolCall
from runwire_protocol.values import Json, to_json
from runwire_protocol.view import View

# With the plain reason `tool_call`, CopilotKit makes up a result and hides the real one.
TOOL_CALL = "runwire:tool_call"


@dataclass(frozen=True)
class NewInterrupt(InterruptSpec):
    """An interrupt that is yet to be stored."""

    expires_seconds: float | None = None


class _SourceFields(TypedDict):
    """What the source of every question has, whatever its kind."""

    namespace: str
    task: str
    langgraph_id: str
    call: str | None
    position: int
    group: str
    exact_question: Any


class InterruptBuilder:
    """It makes the interrupts of one pause."""

    def __init__(self, agent: Agent, graph: Graph, view: View, tasks: Tasks) -> None:
        self._agent, self._graph, self._tasks = agent, graph, tasks
        self._calls = OpenCalls(view)

    def for_question(self, asked: OpenQuestion) -> list[NewInterrupt]:
        """A question that lists actions gives an interrupt for each. Any other gives one."""
        question = to_json(asked.value)
        mode = middleware.mode_of(question)
        if mode == "batch":
            return list(self._for_middleware_batch(asked, question))
        if mode == "call":
            return [self._for_middleware_call(asked, question)]
        if agent_inbox.requests_in(question):
            return list(self._for_agent_inbox(asked, question))
        return [self._for_own_question(asked, question)]

    def for_breakpoint(self, namespace: str, nodes: Collection[str]) -> NewInterrupt:
        """Ask whether to go on. If just one tool call is pending, its arguments can be edited."""
        pending = self._calls.remaining()
        call = pending[0] if len(pending) == 1 else None
        args_schema = None
        if call:
            args_schema = args_schema_of(self._graph, namespace, call["function"]["name"])
        return self._new(
            {"next": list(nodes), "toolCalls": pending},
            BreakpointSource(namespace=namespace),
            call,
            reason="runwire:breakpoint",
            message=f"Go on to {', '.join(dict.fromkeys(nodes))}?",
            schema=breakpoint_schema(args_schema),
        )

    def for_budget(self, limit: int, is_mid_step: bool) -> NewInterrupt:
        """Ask whether a run that has used up its budget is to go on."""
        if is_mid_step:
            # With the same budget, the step would only come to the same place again.
            source = BreakpointSource(namespace="", budget=10 * limit)
            message = f"One step has gone round {limit:,} times. Start it again, with more room?"
        else:
            source = BreakpointSource(namespace="")
            message = f"The agent has taken {limit:,} steps by itself. Go on?"
        interrupt = self._new(
            {"steps": limit},
            source,
            call=None,
            reason="runwire:budget",
            message=message,
            schema=breakpoint_schema(),
        )
        # Going on approves no action: each of those still asks all of its approvers.
        interrupt.marks["approvers"] = 1
        return interrupt

    def _for_middleware_batch(self, asked: OpenQuestion, question: Json) -> Iterator[NewInterrupt]:
        fields = self._source_fields(asked, question)
        for index, review in enumerate(middleware.reviews_of_batch(question)):
            source = MiddlewareBatchSource(
                **fields, by_hand=asked.by_hand, allowed=review.allowed, index=index
            )
            call = self._calls.take_by_name(self._lane_of(asked.task), review.name, review.args)
            yield self._for_review(question, source, call, review)

    def _for_middleware_call(self, asked: OpenQuestion, question: Json) -> NewInterrupt:
        review = middleware.review_of_call(question, asked.schema)
        fields = self._source_fields(asked, question)
        source = MiddlewareCallSource(**fields, by_hand=asked.by_hand, allowed=review.allowed)
        call = self._calls.take_by_id(self._lane_of(asked.task), middleware.call_id_of(question))
        return self._for_review(question, source, call, review)

    def _for_agent_inbox(self, asked: OpenQuestion, question: Any) -> Iterator[NewInterrupt]:
        shared, served_call = self._own_code_source(asked, question)
        lane = self._lane_of(asked.task)
        for index, request in enumerate(agent_inbox.requests_in(question)):
            review = agent_inbox.review_of(request)
            source = replace(shared, index=index)
            call = served_call or self._calls.take_by_name(lane, review.name, review.args)
            # A tool may ask about some other action than its own call.
            if isinstance(source, ToolSource) and call and arguments_of(call) != review.args:
                source = replace(source, keeps_call=True)
            yield self._for_review(question, source, call, review)

    def _for_review(
        self, question: Any, source: InterruptSource, call: ToolCall | None, review: Review
    ) -> NewInterrupt:
        """Make a tool approval, which looks the same whichever library's form the question has."""
        args_schema = review.args_schema or args_schema_of(
            self._graph, source.namespace, review.name
        )
        description = review.description if isinstance(review.description, str) else None
        interrupt = self._new(
            question,
            source,
            call,
            reason=TOOL_CALL,
            message=description or f"Run {review.name}?",
            schema=offered_schema(review.allowed, args_schema),
        )
        interrupt.marks.update({"tool": review.name, "args": review.args})
        return interrupt

    def _for_own_question(self, asked: OpenQuestion, question: Any) -> NewInterrupt:
        source, call = self._own_code_source(asked, question)
        source = replace(
            source,
            schema_is_advice=not asked.details.is_validated,
            agent_answers=to_json(self._agent.answers_for(asked.value)),
        )
        interrupt = self._new(
            question,
            source,
            call,
            reason=questions.reason_of(question) or "langgraph:interrupt",
            message=questions.summary(question),
            schema=questions.schema_for(question, to_json(asked.schema)),
        )
        named_call_id = questions.tool_call_id_of(question)
        if call is None and named_call_id is not None:
            interrupt.body["toolCallId"] = named_call_id
        interrupt.marks.update(verdict_marks(interrupt))
        if isinstance(source, ToolSource) and source.signature:
            interrupt.marks["parameters"] = source.signature.parameters
        return interrupt

    def _own_code_source(
        self, asked: OpenQuestion, question: Any
    ) -> tuple[OwnCodeSource, ToolCall | None]:
        """Give the source of a node's or a tool's question, and the call that the tool serves."""
        fields, use = self._source_fields(asked, question), asked.use
        if use is None:
            return NodeSource(**fields), None
        lane = self._lane_of(asked.task)
        if use.name:
            call = self._calls.take_by_name(lane, use.name, use.given)
        else:
            call = self._calls.take_by_id(lane, use.key)
        signature = None
        if call:
            schema = args_schema_of(self._graph, fields["namespace"], call["function"]["name"])
            parameters = list(schema.get("properties", ()))
            signature = ToolSignature(parameters, schema.get("required", []))
        return ToolSource(**fields, by_hand=use.name, signature=signature), call

    def _source_fields(self, asked: OpenQuestion, question: Any) -> _SourceFields:
        task, exact = self._tasks.get(asked.task), exact_json(asked.value)
        return {
            "namespace": task.namespace if task else "",
            "task": asked.task,
            "langgraph_id": asked.langgraph_id,
            "call": asked.use.key if asked.use else asked.details.call or None,
            "position": asked.details.position,
            "group": new_id(),
            "exact_question": None if exact == question else exact,
        }

    def _lane_of(self, task_id: str) -> str | None:
        task = self._tasks.get(task_id)
        return task.lane if task else None

    def _new(
        self,
        question: Any,
        source: InterruptSource,
        call: ToolCall | None,
        *,
        reason: str,
        message: str | None,
        schema: Json | None,
    ) -> NewInterrupt:
        marks: InterruptMarks = {
            "approvers": questions.approvers_for(question, self._agent.approvers)
        }
        metadata = metadata_for(question, marks)
        body: InterruptBody = {"id": new_id(), "reason": reason, "metadata": metadata}
        if message is not None:
            body["message"] = message
        if call:
            body["toolCallId"] = call["id"]
            marks.update({"tool": call["function"]["name"], "args": arguments_of(call)})
        if schema is not None:
            body["responseSchema"] = schema
        if not isinstance(source, BreakpointSource) and (lane := self._lane_of(source.task)):
            body["subagentRunId"] = lane
        seconds = questions.expires_seconds_of(question) or self._agent.approval_seconds
        return NewInterrupt(body, source, seconds)
