"""Which record belongs to which call, in one attempt at a node or a tool call.

Invariant: a call gets an earlier call's record only if their fingerprints are equal. Where a call
could be either a repeat or a new one, it is not made, and the error asks for a key.
"""

import asyncio
from collections import defaultdict
from typing import Protocol

from runwire.engine.effects.calls import Call
from runwire.errors import Refusal
from runwire.store.database import Row
from runwire_protocol.values import digest

_FINGERPRINT = "fingerprint"


class Ledger(Protocol):
    async def find(self, key: str) -> Row | None: ...

    async def record(self, key: str, tries: int, result: tuple[str, bytes] | None) -> None: ...


class Attempt:
    """Each file has a row of keys, and beside each key's record is its call's fingerprint."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._lock = asyncio.Lock()
        self._files: dict[str, list[str]] = {}
        """The fingerprints in each file, in the order of their keys."""
        self._unmatched: dict[str, set[str]] = {}
        """Those of earlier attempts that no call of this one has had."""
        self._tool_calls: dict[tuple[str, str], list[str | None]] = defaultdict(list)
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
        mark = call.fingerprint if call.has_key else self._numbered(call, tool_call_id)
        file = await self._file_for(call, mark)
        marks = await self._load(file)
        if mark not in marks:
            if self._unmatched[file]:
                raise _needs_key(call, "was given other objects than when its step last ran")
            beside = _beside(_key(file, len(marks)))
            await self._ledger.record(beside, 0, (_FINGERPRINT, mark.encode()))
            marks.append(mark)
        self._unmatched[file].discard(mark)
        return _key(file, marks.index(mark))

    def _numbered(self, call: Call, tool_call_id: str | None) -> str:
        """Tell a model's equal calls apart by their order, as a repeat may give them new ids."""
        ids = self._tool_calls[call.file, call.fingerprint]
        if tool_call_id not in ids:
            ids.append(tool_call_id)
        return f"{call.fingerprint}:{ids.index(tool_call_id)}"

    async def _file_for(self, call: Call, mark: str) -> str:
        """A record with no fingerprint goes to the first call that would have been filed there."""
        former = call.former_file
        if former == call.file or await self._ledger.find(former) is None:
            return call.file
        return former if (await self._load(former))[:1] in ([], [mark]) else call.file

    async def _load(self, file: str) -> list[str]:
        if file not in self._files:
            marks: list[str] = []
            while row := await self._ledger.find(_beside(_key(file, len(marks)))):
                marks.append(row["result"].decode())
            self._files[file], self._unmatched[file] = marks, set(marks)
        return self._files[file]


def _key(file: str, index: int) -> str:
    return digest([file, index]) if index else file


def _beside(key: str) -> str:
    return f"{key}:{_FINGERPRINT}"


def _needs_key(call: Call, problem: str) -> Refusal:
    advice = "Give each call a key of its own, with `once(key=...)`."
    return Refusal(500, "agent_error", f"`{call.function_name}` {problem}. {advice}")
