"""What a run is asked to do. It is fixed when the run is added, and stored with it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NotRequired, Self, TypedDict

from runwire.identity import User
from runwire.store import records
from runwire.store.vault import Vault
from runwire_protocol.cues import Streaming
from runwire_protocol.directions import Breakpoints, GraphCommand, StateUpdate
from runwire_protocol.frontend import Frontend
from runwire_protocol.merge import StateEdit
from runwire_protocol.messages import Message
from runwire_protocol.values import Json, to_json


class JobInput(TypedDict):
    value: Any
    """JSON. It lacks the messages that the graph is to get from the spec's own."""
    exact: NotRequired[dict[str, Json]]
    """By id, what the graph gets in place of those that say more than the transcript can."""
    revisions: NotRequired[list[Json]]
    """Messages in that form which go first, and replace or remove those that the graph has."""
    has_no_result: NotRequired[bool]
    """Its client reads the state, so no copy of that is stored as the run's result."""


@dataclass(frozen=True)
class Caller:
    """The verified user for whom a run acts. All but their id is sealed, as it may hold tokens."""

    id: str
    sealed: str = ""
    claims: Json = field(default_factory=dict)
    """What an earlier release has stored in the clear."""

    @classmethod
    def seal(cls, vault: Vault, user: User, imposed: Json, stamps: Json) -> Self:
        """Handlers have set `imposed` in the context of the turn, and `stamps` in its metadata."""
        secrets = to_json({"claims": user.claims, "imposed": imposed, "stamps": stamps})
        return cls(user.id, vault.seal(secrets) if any(secrets.values()) else "")

    def open(self, vault: Vault) -> tuple[User, Json, Json]:
        """Give the user, what was imposed, and the stamps."""
        secrets = vault.open(self.sealed) if self.sealed else {}
        user = User(self.id, secrets.get("claims", self.claims))
        return user, secrets.get("imposed", {}), secrets.get("stamps", {})


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    messages: Sequence[Message] = ()
    """The messages that the run adds to the transcript, and gives the graph."""
    stream: Streaming | None = None
    """With it, the run logs the cues that LangGraph's stream needs."""
    job: JobInput | None = None
    """The graph's own input, if the run is a job's."""
    state_edit: StateEdit | None = None
    """What the client has changed in the graph's state."""
    frontend: Frontend | None = None
    """The context and tools of the client that asked. With none, those of the last turn stay."""
    context: str | None = None
    """The context that the client has set, sealed, or else empty. With `None`, the turn's stays."""
    caller: Caller | None = None
    """The verified user for whom the graph runs. With none, it is the user of the last turn."""
    target_message_id: str | None = None
    """The user message to which a rewind or a regeneration goes back."""
    branch_id: int | None = None
    """The branch to which a switch goes."""
    repeats_input: bool = False
    """It retries a run that failed before the graph had its input, and so gives that again."""
    fork_from: str | None = None
    """The root graph's checkpoint from which the run starts a new branch."""
    command: GraphCommand | None = None
    """What to write to the state, and which nodes to add, before the graph goes on."""
    update: StateUpdate | None = None
    """The update that is all that the run does."""
    breakpoints: Breakpoints | None = None
    config: Json = field(default_factory=dict)
    """The `tags`, `metadata` and `recursion_limit` that the client has given this one run."""
    ends_pause: bool = False
    """It waits for a running turn, but not for a paused one, whose interrupts are cancelled."""
    unknown: Json = field(default_factory=dict)
    """Fields that a newer Runwire stored. They are stored again as they are."""

    def encode(self) -> bytes:
        """Give all but the caller, who has a column of their own."""
        optional = {
            "stream": self.stream,
            "job": self.job,
            "page": self.frontend,
            "context": self.context,
            "target": self.target_message_id,
            "branch": self.branch_id,
            "enters": self.repeats_input or None,
            "fork": self.fork_from,
            "command": self.command,
            "update": self.update,
            "breakpoints": self.breakpoints,
            "config": self.config or None,
            "ends_pause": self.ends_pause or None,
        }
        given = {key: value for key, value in optional.items() if value is not None}
        state_edit: Mapping[str, object] = self.state_edit or {}
        return records.dump({**self.unknown, **given, **state_edit, "messages": [*self.messages]})

    def encode_caller(self) -> bytes | None:
        if self.caller is None:
            return None
        return records.dump({"id": self.caller.id, "sealed": self.caller.sealed})

    @classmethod
    def decode(cls, data: bytes, caller: bytes | None = None) -> Self:
        stored, user = records.load(data), records.load(caller)
        return cls(
            messages=stored.pop("messages", []),
            stream=stored.pop("stream", None),
            job=stored.pop("job", None),
            state_edit=_take_state_edit(stored),
            frontend=stored.pop("page", None),
            context=stored.pop("context", None),
            caller=Caller(user["id"], user.get("sealed", ""), user.get("claims", {}))
            if user
            else None,
            target_message_id=stored.pop("target", None),
            branch_id=stored.pop("branch", None),
            repeats_input=stored.pop("enters", False),
            fork_from=stored.pop("fork", None),
            command=stored.pop("command", None),
            update=stored.pop("update", None),
            breakpoints=stored.pop("breakpoints", None),
            config=stored.pop("config", {}),
            ends_pause=stored.pop("ends_pause", False),
            unknown=stored,
        )


def _take_state_edit(stored: Json) -> StateEdit | None:
    edit = StateEdit(state=stored.pop("state", {}))
    if "base" in stored:
        edit["base"] = stored.pop("base")
    if "base_if_stale" in stored:
        edit["base_if_stale"] = stored.pop("base_if_stale")
    return edit if edit["state"] else None
