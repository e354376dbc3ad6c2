"""A model's text that may not be shown yet. It outlasts a takeover or a pause, but not its turn."""

from collections.abc import Collection
from dataclasses import dataclass, field

from runwire_protocol.values import Json


@dataclass
class WithheldText:
    held_replies: dict[str, Json] = field(default_factory=dict)
    """By message id, text that a guardrail may still change."""
    open_claims: list[Json] = field(default_factory=list)
    """Sentences that wait for a tool to succeed."""

    def hold(self, reply: Json) -> None:
        """Add a reply, or replace the one with its id."""
        self.held_replies[reply["id"]] = reply

    def release(self, message_id: str) -> None:
        del self.held_replies[message_id]

    def add_claim(self, claim: Json) -> None:
        self.open_claims.append(claim)

    def settle_claim(self, claim: Json) -> None:
        self.open_claims.remove(claim)

    def forget(self, message_ids: Collection[str]) -> None:
        for message_id in message_ids:
            self.held_replies.pop(message_id, None)
        self.forget_claims(message_ids)

    def forget_claims(self, message_ids: Collection[str]) -> None:
        self.open_claims = [claim for claim in self.open_claims if claim["id"] not in message_ids]

    def forget_all(self) -> None:
        self.held_replies, self.open_claims = {}, []
