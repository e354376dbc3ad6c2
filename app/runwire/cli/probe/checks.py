"""What `runwire probe` tries, and what it concludes."""

import asyncio
import contextlib
import math
import statistics
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal
from urllib.parse import quote

import httpx
from websockets.exceptions import WebSocketException

from runwire.cli.probe.target import PATIENCE_SECONDS, Arrival, Reading, Target, new_thread_id
from runwire.errors import RunwireError
from runwire_protocol.events import MEANINGFUL

# They are few and small enough to fit any buffer, so a proxy that has one holds them all.
TICKS = 16
HELD_SECONDS = 0.2
RESUMES = 5

_FIXES = {
    "buffering": "Turn response buffering off for these routes. In nginx: `proxy_buffering off;`.",
    "compression": "Do not compress text/event-stream. In nginx: leave it out of `gzip_types`.",
    "idle timeout": "Raise the proxy's timeout (in nginx: `proxy_read_timeout 1h;`), "
    "or set RUNWIRE_HEARTBEAT_SECONDS below it.",
    "HTTP/2": "Serve over TLS with HTTP/2. In nginx: `listen 443 ssl http2;`.",
    "WebSocket": "Pass the upgrade on for /control. In nginx: `proxy_http_version 1.1;`, "
    "`proxy_set_header Upgrade $http_upgrade;` and `proxy_set_header Connection upgrade;`.",
    "resume": "Pass the Last-Event-ID header on, and cache none of these routes.",
}


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Literal["ok", "warning", "fault"]
    detail: str

    @property
    def fix(self) -> str | None:
        return None if self.verdict == "ok" else _FIXES[self.check]


@dataclass(frozen=True)
class Numbers:
    first_byte: float
    first_event: float | None
    gap_p95: float | None
    resumed: int
    resumes: int


async def examine(
    target: Target, idle_seconds: float, agent: str | None, message: str
) -> tuple[Numbers, list[Finding]]:
    heartbeat_seconds = _heartbeat_of(target, await target.read("/probe"))
    patience = idle_seconds + PATIENCE_SECONDS
    usual = await _read_ticks(target)  # Alone, since the numbers come from it.
    plain, silent, socket = await asyncio.gather(
        _read_ticks(target, {"Accept-Encoding": "identity"}),
        target.read(f"/probe?ticks=2&silence={idle_seconds}", patience=patience),
        _socket(target),
    )
    for reading in (plain, usual):
        if not reading.arrivals:
            raise RunwireError(f"{target.url} stopped answering: {reading.trouble}")
    if agent:
        numbers = await _measure_agent(target, agent, message)
    else:
        numbers = await _measure(target, usual, usual.arrivals, f"/probe?ticks={TICKS}")
    return numbers, [
        _buffering(plain),
        _compression(plain, usual),
        _idle_timeout(silent, idle_seconds, heartbeat_seconds),
        _http2(usual),
        socket,
        _resume(numbers),
    ]


async def _read_ticks(target: Target, headers: dict[str, str] | None = None) -> Reading:
    """A buffer holds events every time, and a stall of the network or of this machine does not."""
    for _ in range(3):
        reading = await target.read(f"/probe?ticks={TICKS}", headers=headers)
        if not reading.arrivals or _held_seconds(reading) <= HELD_SECONDS:
            break
    return reading


def _heartbeat_of(target: Target, first: Reading) -> float:
    match first.arrivals:
        case [Arrival(event={"value": {"heartbeatSeconds": int() | float() as seconds}})]:
            return seconds
    signed_out = first.response is not None and first.response.status_code == 401
    advice = "Give --token." if signed_out else "Is Runwire served at that address?"
    reason = (first.trouble or "they are not Runwire's").rstrip(".")
    raise RunwireError(f"Cannot read events from {target.url} ({reason}). {advice}")


async def _measure_agent(target: Target, agent: str, message: str) -> Numbers:
    """Take one real turn, on a thread that is deleted afterwards."""
    thread_id = new_thread_id()
    posted = [{"id": "probe", "role": "user", "content": message}]
    body = {"threadId": thread_id, "runId": "probe", "messages": posted}
    try:
        run = await target.read(f"/agents/{quote(agent, safe='')}", "POST", json=body)
        last = run.arrivals[-1].event if run.arrivals else {}
        if last.get("type") != "RUN_FINISHED":
            reason = run.trouble or last.get("message") or "the stream was cut"
            raise RunwireError(f"The turn with {agent!r} did not finish: {reason}")
        meaningful = [arrival for arrival in run.arrivals if arrival.event["type"] in MEANINGFUL]
        return await _measure(target, run, meaningful, f"/threads/{thread_id}/runs/probe/events")
    finally:
        with contextlib.suppress(httpx.HTTPError):  # The turn's own error says more.
            async with target.client() as client:
                await client.delete(f"/threads/{thread_id}")


async def _measure(target: Target, whole: Reading, meaningful: list[Arrival], path: str) -> Numbers:
    first = meaningful[0].at if meaningful else None
    moments = sorted({a.at for a in whole.arrivals if first is not None and a.at >= first})
    gaps = sorted(later - earlier for earlier, later in pairwise(moments))
    gap_p95 = gaps[math.ceil(0.95 * len(gaps)) - 1] if gaps else None
    logged = [arrival.cursor for arrival in whole.arrivals if arrival.cursor]
    resumed, starts = 0, range(len(logged) - 1)[-RESUMES:]
    reads = [target.read(path, headers={"Last-Event-ID": logged[start]}) for start in starts]
    for start, rest in zip(starts, await asyncio.gather(*reads), strict=True):
        cursors = [arrival.cursor for arrival in rest.arrivals]
        resumed += cursors[: len(logged) - start - 1] == logged[start + 1 :]
    return Numbers(whole.first_byte, first, gap_p95, resumed, len(starts))


def _held_seconds(reading: Reading) -> float:
    """Give how much longer than the quickest event the typical one took. No clocks need agree."""
    lags = [arrival.at - arrival.event["value"]["sentAt"] for arrival in reading.arrivals]
    return float(statistics.median(lags) - min(lags))


def _buffering(plain: Reading) -> Finding:
    if (held := _held_seconds(plain)) > HELD_SECONDS:
        return Finding("buffering", "fault", f"Events come in bursts, held for {held:.1f} s.")
    return Finding("buffering", "ok", "Events arrive one by one.")


def _compression(plain: Reading, usual: Reading) -> Finding:
    assert usual.response is not None
    if not (encoding := usual.response.headers.get("content-encoding")):
        return Finding("compression", "ok", "Streams are not compressed.")
    if (held := _held_seconds(usual)) <= HELD_SECONDS:
        return Finding("compression", "ok", f"{encoding} passes each event on at once.")
    if _held_seconds(plain) > HELD_SECONDS:
        return Finding("compression", "warning", f"{encoding} may hold events back as well.")
    return Finding("compression", "fault", f"{encoding} holds events back, for {held:.1f} s.")


def _idle_timeout(silent: Reading, idle_seconds: float, heartbeat_seconds: float) -> Finding:
    if len(silent.arrivals) == 2:
        return Finding("idle timeout", "ok", f"A stream outlived {idle_seconds:g} s with no event.")
    cut = f"A stream with no events was cut after {silent.ended:.1f} s"
    if silent.heartbeats:
        why = "though heartbeats got through. The proxy may limit how long a response lasts"
    else:
        why = f"before any heartbeat got through. The server sends one each {heartbeat_seconds:g} s"
    return Finding("idle timeout", "fault", f"{cut}, {why}.")


def _http2(usual: Reading) -> Finding:
    assert usual.response is not None
    if (version := usual.response.http_version) == "HTTP/2":
        return Finding("HTTP/2", "ok", "A browser's streams share one connection.")
    detail = f"No HTTP/2. Over {version} a browser can hold only six streams, across all tabs."
    return Finding("HTTP/2", "warning", detail)


async def _socket(target: Target) -> Finding:
    try:
        await target.ask_socket()
    except (WebSocketException, OSError, ValueError) as error:
        reason = str(error) or "no answer"
        return Finding("WebSocket", "fault", f"WebSockets are blocked ({reason}).")
    return Finding("WebSocket", "ok", "The control socket answers.")


def _resume(numbers: Numbers) -> Finding:
    if missed := numbers.resumes - numbers.resumed:
        detail = f"{missed} of {numbers.resumes} reconnections did not go on from their cursor."
        return Finding("resume", "fault", detail)
    return Finding("resume", "ok", "Reconnections go on from their cursor.")
