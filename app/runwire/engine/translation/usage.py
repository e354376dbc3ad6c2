"""A model call's token usage, under AG-UI's names."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import UsageMetadata

from runwire.engine.internals.callbacks import model_name
from runwire_protocol.values import Json, to_json


def model_in(metadata: Mapping[str, Any]) -> Json:
    """Give a call's `provider` and `model`, as far as its metadata names them."""
    provider, model = model_name(metadata)
    names = {"provider": provider, "model": model}
    return {key: to_json(name) for key, name in names.items() if name}


def tokens_in(used: UsageMetadata) -> dict[str, int]:
    inward, outward = used.get("input_token_details", {}), used.get("output_token_details", {})
    counts = {
        "inputTokens": used.get("input_tokens"),
        "outputTokens": used.get("output_tokens"),
        "totalTokens": used.get("total_tokens"),
        "reasoningTokens": _in_any_tier(outward, "reasoning"),
        "cachedInputTokens": _in_any_tier(inward, "cache_read"),
        "cacheWriteInputTokens": _cache_writes(inward),
    }
    return {key: max(tokens, 0) for key, tokens in counts.items() if tokens is not None}


def _in_any_tier(details: Mapping[str, Any], name: str) -> int | None:
    """OpenAI's package puts the service tier ahead of the name, as in `flex_cache_read`."""
    counts = [count for key, count in details.items() if key.endswith(name) and count is not None]
    return sum(counts) if counts else None


def _cache_writes(details: Mapping[str, Any]) -> int | None:
    """Anthropic's and Bedrock's packages count them by lifetime, and may then give 0 as the sum."""
    by_lifetime = [count or 0 for key, count in details.items() if key.startswith("ephemeral_")]
    return sum(by_lifetime) or _in_any_tier(details, "cache_creation")
