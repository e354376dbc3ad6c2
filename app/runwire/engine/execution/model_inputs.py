"""Giving each model its input without broken calls, and without attachments that it refuses."""

import logging
from collections.abc import Sequence

from langchain_core.messages import BaseMessage

from runwire.engine.brake import Brake
from runwire.engine.messages.attachments import Attachment, ShrinkingInput, attachments_in
from runwire.engine.messages.convert import graph_call_id
from runwire.engine.messages.sendable import sendable
from runwire.engine.record.log import Log
from runwire_protocol import events

logger = logging.getLogger(__name__)


class ModelInputs:
    def __init__(self, log: Log, brake: Brake) -> None:
        self._log, self._brake = log, brake
        self._failing = set(log.record.attachments.failing_models)

    def for_call(self, model: str, given: Sequence[BaseMessage]) -> ShrinkingInput | None:
        """A call with no attachments and a sound history is left alone."""
        handed_over = self._log.record.calls.handed_over.copy()
        messages = sendable(given, {graph_call_id(key): text for key, text in handed_over.items()})
        if messages == given and not attachments_in(messages):
            return None
        experience = _Experience(self._log, self._brake, model, model in self._failing)
        return ShrinkingInput(messages, experience)


class _Experience:
    """It is used in the thread of the graph's code, and changes the record on the event loop."""

    def __init__(self, log: Log, brake: Brake, model: str, was_failing: bool) -> None:
        self._log, self._brake, self._model = log, brake, model
        self._known = log.record.attachments
        self.was_failing = was_failing

    def has_refused(self, attachment: Attachment) -> bool:
        # Most threads have had none refused, and need no hash.
        return bool(self._known.refused) and attachment.key(self._model) in self._known.refused

    def note_failing(self) -> None:
        self._brake.tell(self._known.note_failing, self._model)

    def note_taken(self, left_out: list[Attachment], are_refused: bool) -> None:
        self._brake.tell(self._note_taken, left_out, are_refused)

    def _note_taken(self, left_out: list[Attachment], are_refused: bool) -> None:
        if not left_out:
            self._known.note_working(self._model)
        for one in left_out:
            if are_refused:
                self._known.note_refused(one.key(self._model))
            logger.warning("%s failed on an attachment %s. It was left out.", self._model, one.kind)
            notice = {"type": one.part["type"], "reason": "The model cannot take this attachment."}
            # A graph's own prompt may have attachments too, of which clients learn no more.
            if one.message_id and self._log.view.find(one.message_id):
                notice["messageId"] = one.message_id
            self._log.emit(events.custom(events.LEFT_OUT, notice))
