"""What a client posts to start a run, and the request that this comes to."""

from dataclasses import replace
from typing import Annotated, Any, Literal
from uuid import NAMESPACE_OID, uuid4, uuid5

from pydantic import Field

from runwire.dialects.langgraph.errors import Body, not_served
from runwire.dialects.langgraph.runs.directions import RunCommand, breakpoints_of, directions_of
from runwire.dialects.langgraph.streaming.options import streaming_of
from runwire.dialects.langgraph.threads.states import CheckpointPlace
from runwire.errors import Refusal
from runwire.runs.assistants.assistant import Assistant
from runwire.runs.control import invocations, run_configs
from runwire.runs.control.invocations import Invocation, Strategy
from runwire.runs.control.resumes import Answer
from runwire.runs.reading import noted_runs
from runwire.runs.services.node import Node
from runwire_protocol.frames import Id, is_id
from runwire_protocol.values import Json

_TRACING = "Set up tracing on the server."
_NOT_SERVED = {
    "webhook": "The server calls only the addresses in RUNWIRE_WEBHOOK_URLS.",
    "feedback_keys": _TRACING,
    "langsmith_tracer": _TRACING,
}


def own_thread_id(run_id: str) -> str:
    """Give the thread of a run that was started with none."""
    return str(uuid5(NAMESPACE_OID, run_id))


class RunConfig(Body):
    configurable: Json = Field(default_factory=dict)
    metadata: Json = Field(default_factory=dict)
    tags: list[str] = Field(default_factory=list)
    recursion_limit: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    max_concurrency: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    run_name: str | None = None


class RunBody(Body):
    assistant_id: str
    input: Any = None
    command: RunCommand = RunCommand()
    strict_resume: bool = False
    metadata: Json = Field(default_factory=dict)
    config: RunConfig = RunConfig()
    context: Json = Field(default_factory=dict)
    checkpoint: CheckpointPlace = CheckpointPlace()
    checkpoint_id: Id | None = None
    interrupt_before: Literal["*"] | list[str] | None = None
    interrupt_after: Literal["*"] | list[str] | None = None
    multitask_strategy: Strategy = "enqueue"
    if_not_exists: Literal["create", "reject"] = "reject"
    on_disconnect: Literal["cancel", "continue"] = "continue"
    on_completion: Literal["delete", "keep"] = "delete"
    after_seconds: Annotated[float, Field(ge=0, le=10**9)] = 0
    stream_mode: str | list[str] = "values"
    stream_subgraphs: bool = False
    stream_resumable: bool = False
    durability: Literal["sync", "async", "exit"] = "async"
    checkpoint_during: bool = True
    webhook: str | None = None
    feedback_keys: list[str] | None = None
    langsmith_tracer: Json | None = None

    def check_served(self) -> None:
        for name, instead in _NOT_SERVED.items():
            if getattr(self, name):
                raise not_served(f"`{name}`", instead)
        if self.after_seconds and (self.has_command or self.input is None):
            raise not_served("`after_seconds` for a run with no `input`")
        if self.checkpoint.checkpoint_ns and (self._input is not None or self._directs):
            raise not_served("`input`, `update` or `goto` at a subgraph's `checkpoint`")
        if self.has_command and self.input:
            raise Refusal(422, "invalid_request", "A run takes `input` or `command`, not both.")

    @property
    def has_command(self) -> bool:
        return self.command.resume is not None or self._directs

    @property
    def _directs(self) -> bool:
        return bool(self.command.update or self.command.goto)

    @property
    def _input(self) -> Any:
        """A UI sends `{}` with a command, even with one that says nothing."""
        return (self.input or None) if "command" in self.model_fields_set else self.input

    async def as_request(
        self, node: Node, assistant: Assistant, thread_id: str | None
    ) -> Invocation:
        """With no `thread_id`, the run has a thread of its own."""
        self.check_served()
        agent, asked = assistant.agent, self.config
        config = assistant.config | asked.model_dump(exclude={"configurable"}, exclude_unset=True)
        metadata = config.get("metadata", {}) | self.metadata
        actor = self.metadata.get("actor")
        run_id = str(uuid4())
        request = Invocation(
            thread_id=thread_id or own_thread_id(run_id),
            run_id=run_id,
            needs_thread=thread_id is not None and self.if_not_exists == "reject",
            input=self._input,
            answer=Answer(
                self.command.resume,
                self.strict_resume,
                actor if isinstance(actor, str) and is_id(actor) else None,
            ),
            command=self.command.model_dump(exclude_unset=True) if self.has_command else None,
            delay_seconds=self.after_seconds,
            strategy=self.multitask_strategy,
            directions=directions_of(
                self.command, self.checkpoint, self.checkpoint_id, asked.configurable
            ),
            breakpoints=breakpoints_of(self.interrupt_before, self.interrupt_after),
            stream=streaming_of(self.stream_mode, self.stream_subgraphs),
            context=self.context,
            configurable=await run_configs.own_entries(node, agent, asked.configurable, metadata),
            config=run_configs.checked(node, agent, config | {"metadata": metadata}),
        )
        request = await invocations.with_checked_input(node, agent, assistant.applied_to(request))
        note = self._note(assistant, is_temporary=thread_id is None)
        return replace(request, note=note | await noted_runs.given_in(node, agent, request))

    def _note(self, assistant: Assistant, is_temporary: bool) -> Json:
        """Give what the run shows of its request. Any value of the context may be a secret."""
        mode = self.stream_mode
        kwargs = {
            "config": self.config.model_dump(
                include={"tags", "recursion_limit"}, exclude_defaults=True
            ),
            "stream_mode": [mode] if isinstance(mode, str) else mode,
            "interrupt_before": self.interrupt_before,
            "interrupt_after": self.interrupt_after,
            "temporary": is_temporary and self.on_completion == "delete",
            "subgraphs": self.stream_subgraphs,
            "resumable": self.stream_resumable,
            "checkpoint_during": self.checkpoint_during and self.durability != "exit",
            "durability": self.durability if self.checkpoint_during else "exit",
        }
        return {
            "assistant_id": assistant.id,
            "metadata": assistant.metadata | self.metadata,
            "multitask_strategy": self.multitask_strategy,
            "kwargs": kwargs,
        }
