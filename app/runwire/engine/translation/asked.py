"""How a graph asks for a shown message to be changed.

Graphs rewrite users' messages and tools' results all the time, to build a prompt or to save
tokens. That cannot be told from a redaction, so the transcript follows only when it is asked to.
"""

from typing import TypeVar

from langchain_core.messages import BaseMessage

from runwire_protocol.values import Json

_ASKED = "runwire_redacted"
"""It is a key of `response_metadata`, which is stored with a message and sent to no provider."""

_Message = TypeVar("_Message", bound=BaseMessage)


def redact(message: _Message, text: str) -> _Message:
    """Give a copy of a message with this text in place of its content.

    When a node returns the copy, the transcript and the stored log lose the old content too.
    """
    metadata = message.response_metadata | {_ASKED: text}
    return message.model_copy(update={"content": text, "response_metadata": metadata})


def asked_text(message: BaseMessage | None) -> str | None:
    """Give the text that `redact` gave a message, whatever has been put around it since."""
    return message.response_metadata.get(_ASKED) if message else None


def without_asking(fields: Json) -> Json:
    """Give a message's JSON without that note, whose text a later guardrail may have taken back."""
    metadata = fields.get("response_metadata")
    if not isinstance(metadata, dict) or _ASKED not in metadata:
        return fields
    return fields | {"response_metadata": {k: v for k, v in metadata.items() if k != _ASKED}}


def without_prompt(shown: str, before: str, after: str) -> str:
    """A graph had made `shown` into `before`, which is now redacted. Give the part to show."""
    if shown.strip() and shown.strip() in after:  # A step that repeats has redacted it before.
        return shown
    start, found, end = before.partition(shown.strip()) if shown.strip() else ("", "", "")
    is_wrapped = bool(found) and after.startswith(start) and after.endswith(end)
    if is_wrapped and before != shown:
        return after.removeprefix(start).removesuffix(end)
    return after
