"""Logging the cues of a run that has LangGraph's stream.

Invariant: no cue has anything of the run's context, claims or config, but for its ids and the tags
that its client has given.
"""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.runnables import RunnableConfig

from runwire.engine.context.config import Setup
from runwire.engine.internals import message_stream
from runwire.engine.internals.namespaces import graph_namespace_of, task_id_in, task_namespace_in
from runwire.engine.messages import providers
from runwire.engine.record.log import Log
from runwire.engine.translation.emitted import is_named
from runwire_protocol import events
from runwire_protocol.cues import (
    Block,
    BlockCue,
    Cue,
    NamesFirstCue,
    ReplyCue,
    ReplyEndCue,
    StepCue,
    TaskCue,
    Written,
)
from runwire_protocol.values import Json, to_json

_IDS = ("graph_id", "assistant_id", "thread_id", "run_id")


class Cues:
    """The methods that log are called on the event loop, and the others in any thread."""

    def __init__(self, log: Log, setup: Setup, config: RunnableConfig, subgraphs: bool) -> None:
        self._log, self.subgraphs = log, subgraphs
        self.is_full = setup.agent.shows_full_state(setup.caller)
        """Clients also get the metadata that the graph's own code has added."""
        self._agents_tags = setup.agent.config.get("tags") or ()
        self._ids = {key: config["configurable"].get(key) for key in _IDS}
        self._given = {*config["configurable"], *config.get("metadata", {})}
        self._finder = message_stream.finder_of_new(self.note_new, subgraphs)
        self._returned: dict[str, tuple[list[str], Mapping[str, Any]]] = {}
        """By task, the ids of its new messages and its metadata."""
        self._streamed: set[str] = set()
        self._keys: dict[str, str | list[str]] = {}
        self.repeats_step = False
        """The pass goes on with another worker's step, whose start has been told."""

    def log(self, cue: Cue) -> None:
        self._log.emit(events.raw(cue))

    def node_started(self, run_id: UUID, given: Any, run: Mapping[str, Any]) -> None:
        fields = {key: run.get(key) for key in ("name", "tags", "metadata")}
        self._finder.on_chain_start({}, given, run_id=run_id, **fields)

    def node_ended(self, run_id: UUID, result: Any) -> None:
        self._finder.on_chain_end(result, run_id=run_id)

    def note_new(self, message: BaseMessage, metadata: Mapping[str, Any]) -> None:
        ids, _ = self._returned.setdefault(task_id_in(metadata), ([], metadata))
        ids.append(to_json(message.id))

    def note_streamed(self, graph_id: str | None) -> None:
        if graph_id:
            self._streamed.add(graph_id)

    def for_reply(self, metadata: Mapping[str, Any], tags: Sequence[str]) -> "ReplyCues | None":
        namespace = message_stream.graph_namespace_in(metadata)
        if namespace and not self.subgraphs:
            return None
        shown = self._shown(metadata)
        if own_tags := message_stream.graphs_tags([t for t in tags if t not in self._agents_tags]):
            shown["tags"] = to_json(own_tags)
        return ReplyCues(self, to_json(namespace), shown)

    def for_written(self, written: Any, metadata: Mapping[str, Any]) -> Written | None:
        if self.subgraphs:
            cue = Written(namespace=graph_namespace_of(task_namespace_in(metadata) or ""))
        elif message_stream.graph_namespace_in(metadata):
            return None
        else:
            cue = Written(namespace="")
        if is_named(written):
            cue["name"] = to_json(written["name"])
        return cue

    def task_stored(self, namespace: str, task_id: str, is_cached: bool) -> None:
        if namespace and not self.subgraphs:
            return
        cue = TaskCue(kind="task", namespace=namespace, id=task_id)
        if is_cached:
            cue["is_cached"] = True
        ids, metadata = self._returned.pop(task_id, ([], {}))
        new = [key for key in dict.fromkeys(ids) if key not in self._streamed]
        held = self._log.record.withheld.held_replies
        for key in filter(held.__contains__, new):  # Its text comes as chunks, once it is released.
            ReplyCues(self, namespace, self._shown(metadata), is_whole=False).started(key)
        if whole := [key for key in new if key not in held]:
            cue["messages"], cue["metadata"] = whole, self._shown(metadata)
        self.log(cue)

    def step_is_due(
        self, namespace: str, checkpoint_id: str, resumes: bool, keys: str | list[str]
    ) -> None:
        resumes = resumes and not self.repeats_step
        is_news = resumes or self._keys.get(namespace) != keys
        if not (self.subgraphs if namespace else is_news):
            return
        cue = StepCue(kind="step", namespace=namespace, checkpoint=checkpoint_id, resumes=resumes)
        if self._keys.get(namespace) != keys:
            cue["keys"] = self._keys[namespace] = keys
        self.log(cue)

    def _shown(self, metadata: Mapping[str, Any]) -> Json:
        kept = {
            key: value
            for key, value in metadata.items()
            if key not in self._given and self._may_show(str(key))
        }
        shown: Json = to_json(self._ids | kept)
        return shown

    def _may_show(self, key: str) -> bool:
        is_graphs = self.is_full and not key.startswith(("runwire", "langgraph_", "__"))
        return is_graphs or message_stream.is_own_metadata(key)


class ReplyCues:
    """Those of one call of a model. They wait until its reply has an id in the transcript."""

    def __init__(self, cues: Cues, namespace: str, metadata: Json, is_whole: bool = True) -> None:
        self._cues, self._namespace, self._metadata = cues, namespace, metadata
        self._forms: dict[str, BlockCue | NamesFirstCue] = {}
        """What is known of how the model streams its text, its reasoning and its calls."""
        self._is_whole = is_whole
        self._id = ""

    def token(self, chunk: AIMessageChunk) -> None:
        self._is_whole = False
        self.look_at(chunk)
        for piece in chunk.tool_call_chunks:
            if piece["name"] and not piece["args"]:
                self._note("call", NamesFirstCue(kind="names_first", id=self._id))

    def look_at(self, message: AIMessage) -> None:
        if not isinstance(message.content, str):
            for kind, key, fields in providers.text_blocks(message):
                block = Block(key=key, fields=fields)
                self._note(kind, BlockCue(kind="block", id=self._id, of=kind, block=block))

    def _note(self, of: str, form: BlockCue | NamesFirstCue) -> None:
        if self._forms.setdefault(of, form) is form and self._id:
            self._cues.log(form)

    def started(self, message_id: str) -> None:
        self._id = message_id
        cue = ReplyCue(
            kind="reply",
            id=message_id,
            namespace=self._namespace,
            metadata=self._metadata,
            is_whole=self._is_whole,
        )
        self._cues.log(cue)
        for form in self._forms.values():
            form["id"] = message_id
            self._cues.log(form)

    def ended(self, whole: AIMessage) -> None:
        if self._id:
            self._cues.note_streamed(whole.id)
            cue = ReplyEndCue(
                kind="replied",
                id=self._id,
                name=to_json(whole.name),
                usage=to_json(whole.usage_metadata),
                response=providers.plain_facts(whole) if self._cues.is_full else {},
            )
            self._cues.log(cue)
