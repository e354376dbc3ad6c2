"""The graphs that test servers run. Importing this package does not import LangGraph."""

from pathlib import Path

NAMES = (
    "chat",
    "blocking",
    "nested",
    "before",
    "batched",
    "per_call",
    "nested_batched",
    "fanout",
    "whole",
    "twice",
    "relay",
    "quote",
    "late_quote",
    "guarded",
    "importer",
    "two_approvers",
    "expiring",
)


FEATURES = (
    *(
        "rich",
        "gated",
        "gated_approval",
        "terse",
        "guarded",
        "private",
        "holding",
        "copilot",
        "legacy",
    ),
    *("rebuilding", "routing", "paused_inside", "emitting", "predicting", "paged", "fanning"),
    *("handing", "functional", "summarising", "chat"),
    *("own_loop", "blocking", "consulting", "checked", "fanning_inside", "claiming", "plain"),
    *("reformatting", "retrying"),
    *("reordering", "charging"),
    *("looping_inside", "unseen"),
    "compacting",
    "falling_back",
    "fanning_privately",
    "windowed",
    "adding",
)
REPEATS = (
    *("billing", "billing_inside", "billing_side_by_side", "billing_tasks", "counting"),
    *("shop", "shop_blocking", "shop_inside", "shop_deep", "created", "created_inside"),
    *("own_loop", "filing", "approving", "preparing"),
    *("titling", "surveying", "finishing", "confirming", "unsaved_inside"),
    "circling_through_agents",
    *("gated", "gated_blocking", "asking_side_by_side", "confirming_by_hand", "two_steps"),
    *("circling", "circling_inside", "circling_in_a_node", "circling_in_a_tool", "wide"),
)
JOBS = (
    *("tally", "late_tally", "order", "narrow", "lines", "dicts", "loose", "briefed", "importer"),
    *("terse", "echo", "running_sum", "checkout", "replying", "plain_reply", "reporting"),
    *("shaping", "forgetting"),
)


def targets(*names, file="agents.py"):
    """Arguments for `runwire serve`."""
    return [f"{name}={Path(__file__).with_name(file)}:{name}" for name in names]


TARGETS = targets(*NAMES)
