"""Cutting a turn short, after a stop, a failure or a denial that ends it.

Invariant: every open tool call gets a result, and the graph's history is repaired so that any model
accepts it: by this run, or else by the next one before its graph starts.
"""

import logging

from pydantic import ValidationError

from runwire.engine.editing.repair import repair
from runwire.engine.editing.shrinking import shrink_turn
from runwire.engine.execution.execution import Execution
from runwire.engine.internals.middleware import blocked_by
from runwire.engine.messages import model_errors
from runwire.engine.translation.transcript import Transcript
from runwire.errors import Refusal
from runwire.runs.worker.ending import Ending
from runwire.runs.worker.loaded import LoadedRun
from runwire.runs.worker.pause import why_not_made
from runwire_protocol.commands import explain

logger = logging.getLogger(__name__)

STOPPED = "The run was stopped before this call returned a result."
FAILED = "The run failed before this call returned a result."


def ending_of_error(run: LoadedRun, error: Exception, hint: str = "") -> Ending:
    logger.error("Run %r of thread %r failed.", run.id, run.thread_id, exc_info=_for_log(error))
    if isinstance(error, Refusal):
        code, message = error.code, error.message
    elif kind := model_errors.kind_of(error):
        code, message = kind.value, model_errors.MESSAGES[kind]
    else:
        # Its text may hold a prompt, a query or a key, so clients get only its kind.
        code, message = "agent_error", f"The agent failed ({type(error).__name__}).{hint}"
    return Ending("failed", {"code": code, "message": message + run.node.reference_to(error)})


def _for_log(error: Exception) -> Exception:
    """Pydantic's own text quotes its input, which may be a state with its private keys."""
    if not isinstance(error, ValidationError):
        return error
    told = ValueError(f"ValidationError for {error.title}: {explain(error)}")
    return told.with_traceback(error.__traceback__)


async def with_graph(
    run: LoadedRun, execution: Execution, ending: Ending, error: Exception | None = None
) -> Ending:
    """`error` is what the graph raised. What has caused it must not stay in the thread."""
    await _close_transcript(run, execution.transcript, ending)
    try:
        await repair(
            execution.standing,
            _result_for_open_calls(run, ending),
            drops_attachments=_suspects_attachments(error),
            blocked=blocked_by(error) if error else (),
        )
    except Exception:
        # The run ends for the reason that it had, and the next one tries the repair again.
        logger.exception("Run %r of thread %r could not be repaired.", run.id, run.thread_id)
        run.record.position.leave_unrepaired()
    run.record.life.cut_short(ending.status, ending.error)
    return ending


def _suspects_attachments(error: Exception | None) -> bool:
    if error is None or isinstance(error, Refusal):
        return False
    return model_errors.may_be_due_to_attachments(error)


async def without_graph(run: LoadedRun, ending: Ending) -> Ending:
    await _close_transcript(run, Transcript(run.db, run.log, run.thread_id), ending)
    run.record.position.leave_unrepaired()
    run.record.life.cut_short(ending.status, ending.error)
    return ending


async def _close_transcript(run: LoadedRun, transcript: Transcript, ending: Ending) -> None:
    """End what is open. After a failure or a stop, note where a retry is to go on from."""
    record, leased = run.record, run.leased
    before = record.snapshot()
    await transcript.cut_short()
    if run.log.limits.passed:
        # A stock client posts the whole transcript with each turn, beside the state.
        await transcript.load_earlier_turns()
        shrink_turn(run.log, room=run.node.settings.max_body_bytes // 2)
        await transcript.show_revisions()
    transcript.answer_open_calls(_result_for_open_calls(run, ending))
    works_on_turn = leased.kind not in ("edit", "switch") or bool(run.blocking)
    input_is_due = leased.gives_input and not record.life.graph_has_gone_on
    if ending.error and works_on_turn:
        record.note_failure(ending.error, before, run.id if input_is_due else None)
    elif works_on_turn and all(
        one.status == "resolved" and not one.ends_turn for one in run.blocking
    ):
        # A pause that was cancelled or denied is not one to go on from.
        record.note_stop(before, run.id if input_is_due else None)


def _result_for_open_calls(run: LoadedRun, ending: Ending) -> str:
    if any(interrupt.ends_turn for interrupt in run.blocking):
        return why_not_made(run.blocking)
    return FAILED if ending.error else STOPPED
