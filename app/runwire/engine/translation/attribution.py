"""A reply's name and metadata, which its node may give it only after it has streamed."""

from langchain_core.messages import BaseMessage

from runwire.engine.messages.convert import metadata_in
from runwire.engine.record.log import Log
from runwire.engine.record.withheld import HeldReply
from runwire_protocol import events
from runwire_protocol.marks import with_own
from runwire_protocol.messages import Message, text_of
from runwire_protocol.values import clean


def follow(log: Log, shown: Message, given: BaseMessage) -> None:
    """Give a shown reply the name and the metadata that the graph's version has."""
    drafts = log.record.drafts
    latest = drafts.revisions.get(shown["id"], shown)
    revised = latest.copy()
    if own := metadata_in(given):
        revised["metadata"] = with_own(own, latest.get("metadata", {}))
    # A call's events carry no name, and a snapshot for each call would cost too much.
    if given.name and text_of(latest):
        revised["name"] = clean(given.name)
    if revised.get("name") != latest.get("name") or latest is not shown:
        drafts.revise(revised)
    elif revised != latest:  # Ending a message again adds to its metadata.
        lane = shown.get("subagentRunId")
        log.emit(events.text_start(shown["id"], lane, name=shown.get("name")))
        log.emit(events.text_end(shown["id"], lane, with_own(own, {})))


def of_held(held: HeldReply, given: BaseMessage) -> HeldReply:
    """Give the same for a reply whose text still waits."""
    return held | {"name": clean(given.name or "") or held["name"], "metadata": metadata_in(given)}
