"""What a schedule keeps for its ticks: the job, and the user for whom it runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from runwire.identity import User
from runwire.store import records
from runwire.store.vault import Vault
from runwire_protocol.values import Json, to_json


@dataclass(frozen=True)
class StoredJob:
    input: Any
    run_id: str | None
    """The id that the client chose for the run of a schedule that ticks once."""
    context: Json
    caller: User | None
    options: Json | None = None
    """If its ticks make calls, the rest of their body in the dialect's own form."""
    configurable: Json = field(default_factory=dict)
    """More of such a call's context."""
    stamped: Sequence[str] = ()
    """The keys of the schedule's metadata that a project's handlers have set."""

    def encode(self, vault: Vault) -> bytes:
        caller = self.caller and {"id": self.caller.id, "claims": to_json(self.caller.claims)}
        sealed = vault.seal(
            {"context": self.context, "configurable": self.configurable, "caller": caller}
        )
        plain = {"input": self.input, "run": self.run_id, "options": self.options}
        return records.dump({**plain, "stamped": self.stamped, "sealed": sealed})

    @classmethod
    def decode(cls, data: bytes, vault: Vault) -> Self:
        stored = records.load(data)
        opened = vault.open(stored["sealed"])
        user = opened["caller"]
        caller = User(user["id"], user["claims"]) if user else None
        return cls(
            input=stored["input"],
            run_id=stored["run"],
            context=opened["context"],
            caller=caller,
            options=stored.get("options"),
            configurable=opened.get("configurable", {}),
            stamped=stored.get("stamped", ()),
        )


def input_in(data: bytes | None) -> Any:
    """Give the input alone, which takes no key."""
    return records.load(data).get("input")


def options_in(data: bytes | None) -> Json | None:
    return records.load(data).get("options")
