"""A model's text that may not be shown yet. It outlasts a takeover or a pause, but not its turn."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from runwire_protocol.marks import CitedSpan, CutReason
from runwire_protocol.values import Json


class ReplyHeader(TypedDict):
    """What is needed to add text to a reply, which may not be in the transcript yet."""

    id: str
    lane: str | None
    name: str | None
    """That of the lane's agent."""
    aside: NotRequired[bool]
    cut: NotRequired[CutReason]


class HeldReply(ReplyHeader):
    text: str
    cited: Sequence[CitedSpan]
    metadata: NotRequired[Json]
    """What the graph has given the reply for clients."""
    waits_in: NotRequired[str | None]
    """The lane whose nodes may still guard it: its own, until that ends. That is the default."""


class OpenClaim(ReplyHeader):
    text: str
    """One sentence of the reply."""


def header_of(reply: ReplyHeader) -> ReplyHeader:
    """Give the header alone."""
    header: ReplyHeader = {"id": reply["id"], "lane": reply["lane"], "name": reply["name"]}
    if "aside" in reply:
        header["aside"] = reply["aside"]
    if "cut" in reply:
        header["cut"] = reply["cut"]
    return header


@dataclass
class WithheldText:
    held_replies: dict[str, HeldReply] = field(default_factory=dict)
    """By message id, text that a guardrail may still change."""
    open_claims: list[OpenClaim] = field(default_factory=list)
    """Sentences that wait for a tool to succeed."""

    def hold(self, reply: HeldReply) -> None:
        """Add a reply, or replace the one with its id."""
        self.held_replies[reply["id"]] = reply

    def release(self, message_id: str) -> None:
        del self.held_replies[message_id]

    def add_claim(self, claim: OpenClaim) -> None:
        self.open_claims.append(claim)

    def settle_claim(self, claim: OpenClaim) -> None:
        self.open_claims.remove(claim)

    def forget(self, message_ids: Collection[str]) -> None:
        for message_id in message_ids:
            self.held_replies.pop(message_id, None)
        self.forget_claims(message_ids)

    def forget_claims(self, message_ids: Collection[str]) -> None:
        self.open_claims = [claim for claim in self.open_claims if claim["id"] not in message_ids]

    def forget_all(self) -> None:
        self.held_replies, self.open_claims = {}, []
