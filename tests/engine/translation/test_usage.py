"""Token counts, under whichever names a provider's package gives them."""

import pytest

from runwire.engine.translation.usage import tokens_in

TOTALS = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
BY_LIFETIME = {"ephemeral_5m_input_tokens": 30, "ephemeral_1h_input_tokens": 10}
COUNTED = {"cachedInputTokens": 7, "cacheWriteInputTokens": 40}


def in_tier(tier):
    inward = {tier: 93, f"{tier}_cache_read": 7, f"{tier}_cache_creation": 40}
    return inward, {tier: 15, f"{tier}_reasoning": 5}, COUNTED | {"reasoningTokens": 5}


@pytest.mark.parametrize(
    ("inward", "outward", "details"),
    [
        ({}, {}, {}),
        ({"cache_read": None, "audio": 3}, {"reasoning": 0}, {"reasoningTokens": 0}),
        # Bedrock's `cacheDetails` and Anthropic's `cache_creation`, with the sum as 0 or as it is.
        ({"cache_read": 7, "cache_creation": 0, **BY_LIFETIME}, {}, COUNTED),
        ({"cache_read": 7, "cache_creation": 40, **BY_LIFETIME}, {}, COUNTED),
        in_tier("flex"),
        in_tier("priority"),
    ],
)
def test_cached_and_reasoning_tokens_are_counted_once(inward, outward, details):
    used = TOTALS | {"input_token_details": inward, "output_token_details": outward}

    assert tokens_in(used) == {"inputTokens": 100, "outputTokens": 20, "totalTokens": 120} | details
