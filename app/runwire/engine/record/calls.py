"""What is known of the turn's tool calls beyond what the transcript shows."""

from dataclasses import dataclass, field

from runwire_protocol.values import Json

REMEMBERED_RESULTS = 50
RESULT_LOST = "This call succeeded, but the run ended before its result was kept."
DENIED_LOST = "A person said no to this call. It returned, but its result was not kept."
UPDATE_LOST = "This call was made, but the run ended before its update of the state was applied."


@dataclass
class Calls:
    """All are by the call's id."""

    returned: dict[str, bool] = field(default_factory=dict)
    """The tool has returned, but not yet its node. It is false if a `Command` is still to apply."""
    denied: list[str] = field(default_factory=list)
    """A person said no. The tool may take that as its answer and succeed, which proves no claim."""
    skipped: list[str] = field(default_factory=list)
    """A denial kept the tool from running, whatever result the graph writes for the call."""
    handed_over: dict[str, str] = field(default_factory=dict)
    """It took effect by a `Command`. This is its result, if the graph writes none."""
    unshown: dict[str, Json] = field(default_factory=dict)
    """The calls that subgraphs have made in this step with emission off."""
    result_cursors: dict[str, int] = field(default_factory=dict)
    """Where the newest results are in the log, for citations."""

    def begin_turn(self) -> None:
        self.denied, self.returned, self.handed_over = [], {}, {}

    def note_return(self, call_id: str, is_complete: bool) -> None:
        self.returned[call_id] = is_complete

    def lost_result(self, call_id: str) -> str:
        """Say how a returned call went, but not its result, which middleware had yet to screen."""
        if call_id in self.denied:
            return DENIED_LOST
        return RESULT_LOST if self.returned[call_id] else UPDATE_LOST

    def note_failure(self, call_id: str) -> None:
        self.returned.pop(call_id, None)

    def note_result(self, call_id: str, cursor: int) -> None:
        self.returned.pop(call_id, None)
        self.result_cursors[call_id] = cursor
        self.result_cursors = dict(list(self.result_cursors.items())[-REMEMBERED_RESULTS:])

    def note_denied(self, call_id: str) -> None:
        self.denied.append(call_id)

    def note_skipped(self, call_id: str) -> None:
        self.skipped.append(call_id)

    def note_handed_over(self, call_id: str, result: str) -> None:
        self.handed_over[call_id] = result

    def note_unshown(self, call_id: str, call: Json) -> None:
        self.unshown[call_id] = call

    def forget_unshown(self) -> None:
        self.unshown = {}
