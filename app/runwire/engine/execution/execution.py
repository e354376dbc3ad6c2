"""One graph, made ready for one attempt at a run: the parts that all of its passes share."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.channels import LastValue

from runwire.engine.checkpoints.own_state import OwnState
from runwire.engine.checkpoints.saver import RunSaver
from runwire.engine.checkpoints.untracked import UntrackedFilter
from runwire.engine.context.config import Setup
from runwire.engine.context.job_input import InputRules
from runwire.engine.context.schema import ContextSchema
from runwire.engine.context.state import StateRules
from runwire.engine.conventions.state import state_for
from runwire.engine.editing.calls import open_calls
from runwire.engine.editing.standing import StandingGraph
from runwire.engine.execution.budget import Budget
from runwire.engine.execution.carryover import Carryover
from runwire.engine.execution.signals import Signals, WaitingCommands
from runwire.engine.graphs import Graph
from runwire.engine.internals.structure import is_functional
from runwire.engine.internals.updates import with_breakpoints
from runwire.engine.interrupts.builder import InterruptBuilder
from runwire.engine.memory.store import memory_for, store_for
from runwire.engine.messages import exact, files
from runwire.engine.messages.convert import graph_call_id, text_in, to_graph
from runwire.engine.record.log import Log
from runwire.engine.serde import serde_of
from runwire.engine.translation.cues import Cues
from runwire.engine.translation.transcript import Transcript
from runwire.engine.translation.translator import Translator
from runwire.store.database import Database
from runwire.store.leases import LeasedRun
from runwire.store.spec import JobInput
from runwire_protocol.messages import Message, text_of, this_turn
from runwire_protocol.redact import with_text
from runwire_protocol.values import Json


class Execution:
    def __init__(
        self,
        setup: Setup,
        graph: Graph,
        rules: StateRules,
        *,
        db: Database,
        log: Log,
        leased: LeasedRun,
        step_budget: int,
        signals: Signals,
        commands: WaitingCommands,
    ) -> None:
        if more := leased.spec.breakpoints:
            graph = with_breakpoints(graph, more["before"], more["after"])
        self.agent, self.graph, self.rules = setup.agent, graph, rules
        self._setup, self.config = setup, setup.config(rules.context_schema)
        self.db, self.log, self.lease = db, log, leased.lease
        self.signals, self.commands = signals, commands
        self._brings_frontend = leased.spec.frontend is not None

        self.store = store_for(graph, db, leased.user_id, self.agent.store_config)
        self.memory = memory_for(db, leased.user_id, self.agent.store_config)
        self.budget = Budget(step_budget, log.record.position)
        self.carryover = Carryover(log.record.unstored)
        self.untracked = UntrackedFilter(graph)
        self.transcript = Transcript(db, log, self.lease.thread_id)
        self.translator = Translator(self.agent, graph, rules, log, self.transcript)
        if stream := leased.spec.stream:
            self.translator.cues = Cues(log, setup, self.config, stream["subgraphs"])
            self.translator.cues.repeats_step = leased.started
            # LangGraph streams every reply whole. One that a node drops may be in a hidden key.
            sees_all = self.translator.cues.is_full and not self.agent.hidden
            self.transcript.spares_unused = sees_all and "messages-tuple" in stream["modes"]
        self.serde = serde_of(graph)
        saver = RunSaver(db, log, self.lease, self.serde)
        self.own_state = OwnState(db, self.lease.thread_id, log.record.position, self.serde)
        self.standing = StandingGraph(graph, saver, rules, log, self.transcript)

    @cached_property
    def context(self) -> Any:
        """LangGraph's runtime context, in which nodes may keep things."""
        return self._setup.context(self.rules.context_schema)

    def unset_context_keys(self) -> list[str]:
        schema = ContextSchema(self.agent, self.rules.context_schema)
        return schema.unset_keys(self._setup.values, self._setup.user)

    @property
    def may_leave(self) -> bool:
        """A run that holds what no other worker can be given stays for as long as it may."""
        return self.signals.is_leaving and self.carryover.is_portable

    async def input_for(self, messages: Sequence[Message], forms: Json | None = None) -> Any:
        """Give the graph's input for a turn that brings these messages."""
        new = await self._for_graph(messages, forms)
        if new:
            self.rules.conversation.check_takes_messages()
        if is_functional(self.graph) and self.graph.get_input_jsonschema().get("type") == "array":
            return new
        return await self._completed({self.rules.conversation.key: new})

    async def input_of_job(self, job: JobInput, messages: Sequence[Message]) -> Any:
        revisions = map(exact.load, job.get("revisions", ()))
        new = await self._for_graph(messages, job.get("exact"))
        given = InputRules(self.rules).for_graph(job["value"], [*revisions, *new])
        return await self._completed(given) if isinstance(given, dict) else given

    async def show_revisions_in(self, job: JobInput) -> None:
        """Show the new text of the messages that the input replaces. What it removes stays."""
        await self.transcript.load_earlier_turns()
        for revised in filter(None, map(self.revised_by, job.get("revisions", ()))):
            self.log.record.drafts.revise(revised)
        await self.transcript.show_revisions()

    def revised_by(self, revision: Json) -> Message | None:
        """Give a message of the transcript as an input has rewritten it, if its text changes."""
        message = exact.load(revision)
        shown = self.log.view.find(message.id or "")
        if shown and message.type != "remove" and text_in(message) != text_of(shown):
            return with_text(shown, text_in(message))
        return None

    async def input_of_rewound_job(self, job: JobInput, messages: Sequence[Message]) -> Any:
        """The messages enter as a chat's do, in place of the job's own, with its other keys."""
        as_chat = await self.input_for(messages, job.get("exact"))
        as_job = await self.input_of_job(job, messages)
        are_dicts = isinstance(as_chat, dict) and isinstance(as_job, dict)
        return as_job | as_chat if are_dicts else as_chat

    async def _for_graph(
        self, messages: Sequence[Message], forms: Json | None
    ) -> list[BaseMessage]:
        """`forms` has the exact form of some of them, by id."""
        whole = [await files.whole(self.db, self.lease.thread_id, one) for one in messages]
        return [
            exact.load(forms[one["id"]], one) if forms and one["id"] in forms else to_graph(one)
            for one in whole
        ]

    async def _completed(self, given: dict[str, Any]) -> dict[str, Any]:
        key = self.rules.conversation.key
        if isinstance(self.graph.channels.get(key), LastValue) and isinstance(given.get(key), list):
            # With no reducer, the input would replace the history.
            history = (await self.standing.level()).values.get(key) or ()
            given = given | {key: [*history, *given[key]]}
        keys = self.graph.channels if self._brings_frontend else ()
        return given | state_for(self.log.record.turn.frontend, keys)

    def ends_with(self, message_id: str) -> bool:
        """Tell whether that is the last message in the graph's history."""
        history = self._history()
        return bool(history) and getattr(history[-1], "id", None) == message_id

    def lacks_shown_result(self) -> bool:
        """Tell whether the history has a call open whose result this turn's transcript shows."""
        results = [m for m in this_turn(self.log.view.messages) if m["role"] == "tool"]
        answered = {graph_call_id(result["toolCallId"]) for result in results}
        return bool(answered and answered & open_calls(self._history()).keys())

    def _history(self) -> list[Any]:
        values = self.translator.root_values
        history = values.get(self.rules.conversation.key) if isinstance(values, dict) else None
        return history if isinstance(history, list) else []

    def interrupt_builder(self) -> InterruptBuilder:
        return InterruptBuilder(self.agent, self.graph, self.log.view, self.translator.tasks)
