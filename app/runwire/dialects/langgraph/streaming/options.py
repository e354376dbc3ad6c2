"""What a client asks of a stream."""

import re
from collections.abc import Collection, Sequence

from runwire.dialects.langgraph.errors import not_served
from runwire.dialects.langgraph.streaming.frames import START, Place
from runwire.errors import Refusal
from runwire_protocol.cues import Streaming

MODES = ("values", "updates", "messages-tuple", "custom")
THREAD_MODES = ("run_modes", "lifecycle")
_ID = re.compile(r"([0-9]{1,18})-([0-9]{1,9})")


def streaming_of(stream_mode: str | Sequence[str] | None, subgraphs: bool = False) -> Streaming:
    """Read a run's `stream_mode` and `stream_subgraphs`."""
    modes = [stream_mode] if isinstance(stream_mode, str) else stream_mode or ["values"]
    return Streaming(modes=checked(modes, MODES), subgraphs=subgraphs)


def checked(modes: Sequence[str], served: Collection[str]) -> list[str]:
    for mode in modes:
        if mode not in served:
            others = ", ".join(f"`{one}`" for one in served)
            raise not_served(f"the `stream_mode` `{mode[:50]}`", f"It serves {others}.")
    return list(dict.fromkeys(modes))


def place_in(last_event_id: str | None) -> Place | None:
    if not last_event_id:
        return None
    if last_event_id in ("-1", "-", "0"):
        return START
    if match := _ID.fullmatch(last_event_id):
        return int(match[1]), int(match[2])
    raise Refusal(400, "invalid_cursor", "`Last-Event-ID` must be the id of a frame, or -1.")
