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
    counts = {
        "inputTokens": used.get("input_tokens"),
        "outputTokens": used.get("output_tokens"),
        "totalTokens": used.get("total_tokens"),
        "reasoningTokens": used.get("output_token_details", {}).get("reasoning"),
        "cachedInputTokens": used.get("input_token_details", {}).get("cache_read"),
        "cacheWriteInputTokens": used.get("input_token_details", {}).get("cache_creation"),
    }
    return {key: max(tokens, 0) for key, tokens in counts.items() if tokens is not None}
