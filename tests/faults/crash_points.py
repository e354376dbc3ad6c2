"""Make this process kill itself at a commit, by wrapping the server's real functions.

`before` is after the writes, with their transaction still open. `after` is once it has committed,
and before anyone is woken, answered or shown anything.

| Point        | The commit of                                            |
|--------------|----------------------------------------------------------|
| `admit`      | a POST                                                   |
| `claim`      | a claim that took a run                                  |
| `start`      | a `RUN_STARTED`                                          |
| `input`      | the root graph's input, before any step (`after` only)   |
| `sub_input`  | the same for a subgraph                                  |
| `event`      | a piece of text that holds `FATAL_WORD`                  |
| `result`     | a tool's result                                          |
| `shown`      | a tool's result, ahead of its task's (`after` only)      |
| `checkpoint` | the first checkpoint that includes a tool's result       |
| `step`       | any checkpoint                                           |
| `command`    | a command, on the node that takes it                     |
| `ack`        | a command's result, on the worker that applies it        |
| `outcome`    | what came of a decision                                  |
| `finish`     | a run's last transaction                                 |
"""

import json
import os
import signal
from contextvars import ContextVar

from runwire.engine.brake import Cause
from runwire.engine.execution.steps import StepSaver
from runwire.runs.control import admission, commands
from runwire.runs.worker import runner
from runwire.store import leases, log
from runwire.store.database import Database
from runwire.store.parts import AckRow, CheckpointRow, OutcomeRow
from tests.support.events import select, streamed_text

FATAL_WORD = "fatal"
MOMENTS = ["before", "after"]


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def install(moment, point):
    assert moment in MOMENTS
    transactions = {
        "admit": (admission, "admit"),
        "command": (commands, "admit"),
        "finish": (runner, "finish"),
    }
    if point in transactions:
        _die_in_transaction_of(*transactions[point], moment)
    elif point == "claim":
        _die_at_claim(moment)
    elif point in ("input", "sub_input"):
        _die_after_input(in_subgraph=point == "sub_input")
    elif point == "shown":
        _die_after_showing()
    else:
        _die_at_batch(_BATCHES[point], moment)


def _die_in_transaction_of(module, name, moment):
    function, transact = getattr(module, name), Database.transact
    doomed = ContextVar("doomed", default=False)

    async def marking(*args):
        doomed.set(True)
        return await function(*args)

    async def dying(db, work):
        if doomed.get():
            await _die_around(transact, db, work, moment)
        return await transact(db, work)

    setattr(module, name, marking)
    Database.transact = dying


def _die_at_claim(moment):
    claim = leases.lease_due

    async def dying(db, *args):
        return await _die_around(Database.transact, db, lambda t: claim(t, *args), moment, bool)

    leases.lease_due = dying


def _die_after_input(in_subgraph):
    """Unless the machine is busy, an input shares its commit with the first step."""
    put = StepSaver.aput

    async def dying(saver, config, checkpoint, metadata, versions):
        stored = await put(saver, config, checkpoint, metadata, versions)
        is_inner = bool(config["configurable"]["checkpoint_ns"])
        if metadata["source"] == "input" and is_inner == in_subgraph:
            saver._brake.cause = Cause.SIGNAL
            await saver._log.flush()
            die()
        return stored

    StepSaver.aput = dying


def _die_after_showing():
    """Unless the machine is busy, a task's results share their commit with its writes."""
    put = StepSaver.aput_writes

    async def dying(saver, config, writes, *args, **kwargs):
        if any(key == "messages" and value[-1].type == "tool" for key, value in writes):
            saver._brake.cause = Cause.SIGNAL
            await saver._log.flush()
            die()
        await put(saver, config, writes, *args, **kwargs)

    StepSaver.aput_writes = dying


def _die_at_batch(is_doomed, moment):
    write = log.write

    async def dying(db, batches):
        # A run's last batch comes in a transaction, which is the point `finish`.
        if isinstance(db, Database) and any(map(is_doomed, batches)):
            await _die_around(Database.transact, db, lambda t: write(t, batches), moment)
        return await write(db, batches)

    log.write = dying


async def _die_around(transact, db, work, moment, counts=lambda _: True):
    async def uncommitted(transaction):
        result = await work(transaction)
        await transaction.flush()
        if moment == "before" and counts(result):
            die()
        return result

    result = await transact(db, uncommitted)
    if counts(result):
        die()
    return result


def _events(batch):
    return [json.loads(line) for line in batch.chunk.lines.split(b"\n")] if batch.chunk else []


def _has(batch, kind):
    return any(isinstance(row, kind) for row in batch.rows)


def _has_result(batch):
    return bool(select(_events(batch), "TOOL_CALL_RESULT"))


class _CheckpointAfterResult:
    seen_result = False

    def __call__(self, batch):
        self.seen_result |= _has_result(batch)
        return self.seen_result and _has(batch, CheckpointRow)


_BATCHES = {
    "start": lambda batch: select(_events(batch), "RUN_STARTED"),
    "event": lambda batch: FATAL_WORD in streamed_text(_events(batch)),
    "result": _has_result,
    "checkpoint": _CheckpointAfterResult(),
    "step": lambda batch: _has(batch, CheckpointRow),
    "ack": lambda batch: _has(batch, AckRow),
    "outcome": lambda batch: _has(batch, OutcomeRow),
}
