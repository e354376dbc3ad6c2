"""How `runwire approvals` shows one record."""

from datetime import datetime

from runwire.cli.terminal.questions import show_question, value_lines
from runwire.cli.terminal.screen import Screen, as_json, one_line
from runwire.client import Approval, Decision

_DELIVERY = {
    None: "not yet",
    "unknown": "not known, as its worker was lost just then",
    "delivered": "yes",
    "call_skipped": "no, the call was skipped",
    "turn_ended": "no, the turn ended",
    "question_changed": "no, the question changed and was put again",
    "refused": "no, the graph could not take the answer and asked again",
    "not_asked": "no, the graph went on without asking again",
    "edited": "no, an approver changed the arguments and it was put to the others",
}


def show_record(screen: Screen, approval: Approval) -> None:
    thread = f"{'deleted thread' if approval.thread_deleted else 'thread'} {approval.thread_id}"
    head = [approval.id, approval.status, _minute(approval.created_at), approval.agent, thread]
    screen.line(one_line(" ".join(head)), "yellow")
    show_question(screen, "  asked:", approval.interrupt)
    if approval.status == "open" and approval.approvers > 1:
        screen.line(f"  needs {approval.approvers} approvers")
    if approval.status == "open" and approval.expires_at:
        screen.line(f"  expires {approval.expires_at.astimezone():%Y-%m-%d %H:%M:%S}")
    for decision in approval.decisions:
        screen.line(f"  {_describe(decision)}")
    if approval.status != "open":
        _show_outcome(screen, approval)


def _show_outcome(screen: Screen, approval: Approval) -> None:
    if approval.used_args not in (None, approval.args):
        screen.line(f"  used: {as_json(approval.used_args)}")
    # A free answer may itself be `null`. For a verdict, that means that it has no literal form.
    if approval.answer is not None or (approval.status == "resolved" and not approval.verdict):
        screen.line(f"  answer: {as_json(approval.answer)}")
    if approval.later_question is not None:
        screen.block("  then asked:", value_lines(approval.later_question))
    screen.line(f"  the graph got it: {_DELIVERY[approval.outcome]}")


def _describe(decision: Decision) -> str:
    said: str = decision.verdict or f"answered {as_json(decision.payload)}"
    if decision.status != "resolved":
        said = decision.status
    match decision.payload:
        case {"editedArgs": edited} if decision.verdict == "approved":
            said += f" with {as_json(edited)}"
    if decision.even_if_changed:
        said += ", even if changed"
    if decision.reason and decision.verdict:
        said += f": {one_line(str(decision.reason))}"
    return f"{_minute(decision.at)} {one_line(decision.actor or 'someone')} {said}"


def _minute(at: datetime) -> str:
    return f"{at.astimezone():%Y-%m-%d %H:%M}"
