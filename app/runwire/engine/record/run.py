"""A run's record: its parts, and the records that a next run, a retry or a rewind starts from.

Invariant: each part owns its fields. Anyone may read them, and only the part's methods change them.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from runwire.engine.record.attachments import Attachments
from runwire.engine.record.calls import Calls
from runwire.engine.record.drafts import Draft, Drafts
from runwire.engine.record.format import FIELDS, Lasts, dump_drafts, dumper_of, with_phase
from runwire.engine.record.phase import Life
from runwire.engine.record.position import Position
from runwire.engine.record.questions import OpenQuestions
from runwire.engine.record.routes import Routes
from runwire.engine.record.turn import NO_MESSAGE, CurrentTurn
from runwire.engine.record.unstored import Unstored
from runwire.engine.record.usage import Usage
from runwire.engine.record.ways_back import WaysBack
from runwire.engine.record.withheld import WithheldText
from runwire.store import records
from runwire.store.messages import RewindPoint
from runwire_protocol.acks import ErrorInfo
from runwire_protocol.messages import Message, starts_turn
from runwire_protocol.values import Json


@dataclass
class RunRecord:
    life: Life = field(default_factory=Life)
    position: Position = field(default_factory=Position)
    routes: Routes = field(default_factory=Routes)
    unstored: Unstored = field(default_factory=Unstored)
    turn: CurrentTurn = field(default_factory=CurrentTurn)
    drafts: Drafts = field(default_factory=Drafts)
    withheld: WithheldText = field(default_factory=WithheldText)
    calls: Calls = field(default_factory=Calls)
    questions: OpenQuestions = field(default_factory=OpenQuestions)
    ways_back: WaysBack = field(default_factory=WaysBack)
    attachments: Attachments = field(default_factory=Attachments)
    usage: Usage = field(default_factory=Usage)
    unknown: Json = field(default_factory=dict)
    """Fields that a newer Runwire stored. They are stored again as they are."""

    def encode(self) -> bytes:
        return records.dump(self.unknown | self._stored(*Lasts))

    def encode_for_next_run(self) -> bytes:
        return records.dump(self.unknown | self._stored(Lasts.THREAD, Lasts.STEP))

    @classmethod
    def decode(cls, data: bytes | None, has_started: bool = False, is_edit: bool = False) -> Self:
        """Read what the thread's last run left, or with `has_started` a run's own record."""
        return cls._of(with_phase(records.load(data), has_started, is_edit))

    def _stored(self, *lasting: Lasts) -> Json:
        return dumper_of(lasting)(self)

    @classmethod
    def _of(cls, stored: Json) -> Self:
        record = cls(unknown=dict(stored))
        for one in FIELDS:
            if one.key in stored:
                value = one.load(record.unknown.pop(one.key))
                setattr(getattr(record, one.part), one.attribute, value)
        return record

    def snapshot(self) -> Json:
        """Give a copy of the fields that a retry would put back."""
        return copy.deepcopy(self._stored(Lasts.STEP))

    def note_failure(self, error: ErrorInfo, before: Json, run_with_input: str | None) -> None:
        """`before` is a snapshot from before the transcript was closed.

        The drafts are today's, so that a retry withdraws the results that closed the open calls.
        """
        snapshot = before | {"drafts": dump_drafts(self.drafts.by_id)}
        self.ways_back.note_failure(error, run_with_input, snapshot)

    def note_stop(self, before: Json, run_with_input: str | None) -> None:
        snapshot = before | {"drafts": dump_drafts(self.drafts.by_id)}
        self.ways_back.note_stop(run_with_input, snapshot)

    def for_retry(self) -> Self:
        """Give the record as it was at the failure, with the edits since then to be made again."""
        failure = self.ways_back.cut_short_at
        assert failure is not None
        edits = self.ways_back.edits_to_repeat(failure.earlier_edits)
        retry = self._with(failure.snapshot | {"failure": None, "stop": None})
        for edit in edits:
            retry.position.queue_edit(edit)
        return retry

    def for_regeneration(self) -> Self:
        """Give the record from before the last reply, with the edits since to be made again."""
        point = self.ways_back.last_reply
        assert point is not None
        again = self._with({"drafts": point["drafts"]})
        again.position.go_back_to(point, self.ways_back.edits_to_repeat())
        return again

    def for_rewind(self, point: RewindPoint, message_id: str) -> Self:
        """Give a fresh record, whose first repair cuts the history off at that message."""
        position = Position(
            point["checkpoint"],
            needs_repair=True,
            cut_at=message_id,
            cut_from=self.position.checkpoint_id if self.position.is_revised else None,
            is_revised=self.position.is_revised,
            abandoned=self.position.abandoned,
        )
        drafts = Drafts({key: Draft.of_no_task() for key in point["carry"]})
        turn = CurrentTurn(job_id=point.get("job"))
        return type(self)(position=position, turn=turn, drafts=drafts, unknown=self.unknown)

    def go_back(self, position: Position, due_ids: Sequence[str]) -> None:
        """Stand at an earlier checkpoint, which has yet to be given the messages with those ids."""
        self.position.revisit(position)
        self.routes.forget_all()
        self.withheld.forget_all()
        self.questions.end_step()
        self.calls.forget_unshown()
        self.drafts.forget_all()
        for message_id in due_ids:
            self.drafts.add(message_id, Draft.of_no_task())

    def _with(self, changes: Json) -> Self:
        return self._of(copy.deepcopy(self.unknown | self._stored(*Lasts) | changes))

    def begin_turn(self, entering: Sequence[Message]) -> None:
        """Results of frontend tools that enter alone go on with the turn that called those."""
        user_message_ids = [message["id"] for message in entering if starts_turn(message)]
        if user_message_ids or not entering:
            self.turn.begin(user_message_ids[-1] if user_message_ids else NO_MESSAGE)
            self.calls.begin_turn()
        self.ways_back.forget_all()
        self.questions.set_recheck_on_resume(False)

    def mark_rewind_point(self, message_id: str, is_steer: bool = False) -> None:
        """Note where the graph stands, as the user message with this id is about to enter."""
        carry = [key for key, draft in self.drafts.by_id.items() if draft.carry and draft.kept]
        if message_id in carry:
            carry = carry[: carry.index(message_id)]
        point = RewindPoint(checkpoint=self.position.checkpoint_id, carry=carry)
        if self.turn.job_id and not is_steer:
            point["job"] = self.turn.job_id
        self.turn.set_rewind_point(message_id, point)
