"""What began the newest turn, and the user messages that have entered it."""

from dataclasses import dataclass, field

from runwire.store.messages import RewindPoint
from runwire_protocol.frontend import Frontend

NO_MESSAGE = ""
"""The `message_id` of a turn that ran on state alone, or in which the graph spoke first."""


@dataclass
class CurrentTurn:
    message_id: str | None = None
    """The id of its last user message. It is `None` before the first turn, and in format 1."""
    frontend: Frontend = field(default_factory=Frontend)
    context: str = ""
    """The context that the client has set, sealed."""
    job_id: str | None = None
    """If the turn is a job, the run whose spec has its input."""
    newest_steer: str | None = None
    """The id of the last steer that entered in this run."""
    rewind_points: dict[str, RewindPoint] = field(default_factory=dict)
    """For the user messages that entered in this run. They are stored with those at its end."""
    kept_texts: dict[str, None] = field(default_factory=dict)
    """The ids of its replies whose text the graph has kept outside the conversation."""
    shown_ids: dict[str, str] = field(default_factory=dict)
    """By the graph's id, the transcript's id of each of its messages for which the two differ."""
    unblanked: dict[str, int] = field(default_factory=dict)
    """By id, the first cursor of each withdrawn message or call whose text is still in the log."""

    def begin(self, message_id: str) -> None:
        self.message_id, self.kept_texts, self.shown_ids = message_id, {}, {}
        self.forget_unblanked()

    def add_unblanked(self, key: str, cursor: int) -> None:
        self.unblanked[key] = cursor

    def forget_unblanked(self) -> None:
        self.unblanked = {}

    def add_shown_id(self, graph_id: str, shown_id: str) -> None:
        self.shown_ids[graph_id] = shown_id

    def add_kept_text(self, reply_id: str) -> None:
        self.kept_texts[reply_id] = None

    def forget_kept_text(self, reply_id: str) -> None:
        self.kept_texts.pop(reply_id, None)

    def use_frontend(self, frontend: Frontend, context: str) -> None:
        self.frontend, self.context = frontend, context

    def set_job(self, run_id: str | None) -> None:
        self.job_id = run_id

    def add_steer(self, message_id: str) -> None:
        self.message_id = self.newest_steer = message_id

    def forget_steer(self) -> None:
        self.newest_steer = None

    def set_rewind_point(self, message_id: str, point: RewindPoint) -> None:
        self.rewind_points[message_id] = point
