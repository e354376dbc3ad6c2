"""Which tools the claim gate's rules wait for."""

import pytest

from runwire import ClaimGate
from runwire.engine.claim_gate.failures import reads_as_error

TOOLS = ["look_up_order", "cancel_order", "issue_refund", "sendEmail", "deleteEmail", "merge_pr"]
TOOLS += ["create_booking", "cancel_booking"]


@pytest.mark.parametrize(
    ("sentence", "awaited"),
    [
        ("I’ve **cancelled** your order.", {"cancel_order"}),
        ("Your booking has been canceled!", {"cancel_booking"}),
        ("I have booked it.", {"create_booking"}),
        ("Done: the refund went through.", {"issue_refund"}),
        ("I've sent the email.", {"sendEmail"}),
        ("Deleted both.", {"deleteEmail"}),
        ("The branch is merged.", {"merge_pr"}),
        ("I looked it up and refunded $5, but I could not send the email.", {"issue_refund"}),
        ("I've cancelled the order and emailed you.", {"cancel_order", "sendEmail"}),
        ("I've restarted the server.", set()),
    ],
)
def test_a_claim_waits_for_the_tools_that_could_make_it_true(sentence, awaited):
    assert ClaimGate().tools_for(sentence, TOOLS) == awaited


@pytest.mark.parametrize(
    "sentence",
    [
        "I will cancel your order now.",
        "Has it been refunded?",
        "I haven't sent anything.",
        "Once it is cancelled, you will get a note.",
        "I've checked your order.",
        "The order cannot be cancelled: it is on its way.",
        "It was refunded by Ann last week.",
        'She wrote "I have cancelled the order" today.',
    ],
)
def test_plans_questions_denials_and_reports_are_no_claims(sentence):
    assert ClaimGate().tools_for(sentence, TOOLS) is None


def test_actions_say_what_a_tool_with_an_opaque_name_does():
    gate = ClaimGate(actions={"op_17": ["cancel"]})
    assert gate.tools_for("I've cancelled it.", ["op_17", "op_18"]) == {"op_17"}


def test_a_validator_stands_in_for_the_rules():
    gate = ClaimGate(validator=lambda sentence, tools: tools if "storniert" in sentence else None)
    assert gate.tools_for("Ich habe es storniert.", ["a"]) == {"a"}
    assert gate.tools_for("I've cancelled it.", ["a"]) is None


def test_a_result_reads_as_an_error_only_if_it_reports_one():
    errors = ["Error: down", "Failed to cancel", "Error calling billing", "FAILED", "Error 503"]
    errors += ['{"error": "down"}', '{"id": 1, "error": {"code": 5}}', '{"error": true}']
    others = ['{"error": ""}', '{"error": {}}', '{"error": null}', '{"error": false}']
    others += ["Failed payment retried: ok", "Error rate is 0", "Errors: none"]
    assert list(filter(reads_as_error, errors + others)) == errors
