"""Giving each model its input without broken calls, and without attachments that it refuses."""

import logging
from collections.abc import Sequence
from functools import partial

from langchain_core.messages import BaseMessage

from runwire.engine.brake import Brake
from runwire.engine.messages.attachments import Attachment, ShrinkingInput, attachments_in
from runwire.engine.messages.soundness import sound_history
from runwire.engine.record.log import Log
from runwire_protocol import events

logger = logging.getLogger(__name__)


class ModelInputs:
    def __init__(self, log: Log, brake: Brake) -> None:
        self._log, self._brake = log, brake

    def for_call(self, model: str, given: Sequence[BaseMessage]) -> ShrinkingInput | None:
        """A call with no attachments and no broken tool calls is left alone."""
        messages = sound_history(given)
        found = attachments_in(messages)
        if not found and messages == given:
            return None
        refused = self._log.record.attachments.refused
        known = [one for one in found if refused and one.key(model) in refused]
        others = [one for one in found if one not in known]
        on_refused = partial(self._brake.tell, self._say_left_out, model)
        return ShrinkingInput(messages, known, others, on_refused)

    def _say_left_out(self, model: str, attachments: list[Attachment]) -> None:
        for one in attachments:
            self._log.record.attachments.note_refused(one.key(model))
            logger.warning("%s refused an attachment %s, which was left out.", model, one.kind)
            notice = {"type": one.part["type"], "reason": "The model cannot take this attachment."}
            # A graph's own prompt may have attachments too, of which clients learn no more.
            if one.message_id and self._log.view.find(one.message_id):
                notice["messageId"] = one.message_id
            self._log.emit(events.custom(events.LEFT_OUT, notice))
