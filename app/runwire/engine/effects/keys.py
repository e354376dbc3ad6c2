"""Which record belongs to which call, in one attempt at a node or a tool call.

Invariant: a call gets an earlier call's record only if their fingerprints are equal. Where a call
could be either a repeat or a new one, it is not made, and the error asks for a key.
"""

import asyncio
from collections import defaultdict
from typing import Protocol

from runwire.engine.effects.calls import Call
from runwire.errors import Refusal
from runwire.store.effects import Effect
from runwire_protocol.values import digest

_FINGERPRINT = "fingerprint"


class Ledger(Protocol):
    async def find(self, key: str) -> Effect | None: ...

    async def record(self, key: str, tries: int, result: tuple[str, bytes] | None) -> None: ...


class Attempt:
    """Hands out the keys of records.

    The calls in one bucket get its keys in order. A second row beside each record has its call's
    fingerprint, by which a later attempt gives the same key to the same call.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._lock = asyncio.Lock()
        self._buckets: dict[str, list[str]] = {}
        """The fingerprints in each bucket, in the order of their keys."""
        self._unmatched: dict[str, set[str]] = {}
        """By bucket, the fingerprints of earlier attempts' calls that have not come again yet."""
        self._tool_calls: dict[tuple[str, str], list[str | None]] = defaultdict(list)
        """By bucket and fingerprint, the ids of the tool calls that have made such a call."""
        self._taken: set[str] = set()

    async def take_key(self, call: Call, tool_call_id: str | None) -> str:
        async with self._lock:
            key = await self._key_for(call, tool_call_id)
        # A loop that means to act twice looks just like one that retries.
        if key in self._taken:
            raise _needs_key(call, "was called twice in one step, and the calls look the same")
        self._taken.add(key)
        return key

    def release(self, key: str) -> None:
        """Let the same call be made again, as a repeat."""
        self._taken.discard(key)

    async def _key_for(self, call: Call, tool_call_id: str | None) -> str:
        fingerprint = call.fingerprint if call.has_key else self._numbered(call, tool_call_id)
        bucket = await self._bucket_for(call, fingerprint)
        known = await self._load(bucket)
        if fingerprint not in known:
            # An earlier call that looks like this one has not come again, so this may be it.
            if self._unmatched[bucket]:
                raise _needs_key(call, "was given other objects than when its step last ran")
            beside = _fingerprint_key(_key(bucket, len(known)))
            await self._ledger.record(beside, 0, (_FINGERPRINT, fingerprint.encode()))
            known.append(fingerprint)
        self._unmatched[bucket].discard(fingerprint)
        return _key(bucket, known.index(fingerprint))

    def _numbered(self, call: Call, tool_call_id: str | None) -> str:
        """Tell a model's equal calls apart by their order, as a repeat may give them new ids."""
        ids = self._tool_calls[call.bucket, call.fingerprint]
        if tool_call_id not in ids:
            ids.append(tool_call_id)
        return f"{call.fingerprint}:{ids.index(tool_call_id)}"

    async def _bucket_for(self, call: Call, fingerprint: str) -> str:
        """A record from before fingerprints goes to the first call that has its former bucket."""
        former = call.former_bucket
        if former == call.bucket or await self._ledger.find(former) is None:
            return call.bucket
        known = await self._load(former)
        is_another_calls = bool(known) and known[0] != fingerprint
        return call.bucket if is_another_calls else former

    async def _load(self, bucket: str) -> list[str]:
        if bucket not in self._buckets:
            known: list[str] = []
            while row := await self._ledger.find(_fingerprint_key(_key(bucket, len(known)))):
                assert row.result is not None
                known.append(row.result[1].decode())
            self._buckets[bucket], self._unmatched[bucket] = known, set(known)
        return self._buckets[bucket]


def _key(bucket: str, index: int) -> str:
    return digest([bucket, index]) if index else bucket


def _fingerprint_key(key: str) -> str:
    return f"{key}:{_FINGERPRINT}"


def _needs_key(call: Call, problem: str) -> Refusal:
    advice = "Give each call a key of its own, with `once(key=...)`."
    return Refusal(500, "agent_error", f"`{call.function_name}` {problem}. {advice}")
