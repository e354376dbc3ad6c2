"""Token usage, as a list with one entry for each provider and model."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import UsageMetadata

from runwire_protocol.values import Json, to_json

_NAMES = {"provider": "ls_provider", "model": "ls_model_name"}


def count(usage: list[Json], used: UsageMetadata, metadata: Mapping[str, Any]) -> None:
    """Add one model call to `usage`."""
    names = {
        key: to_json(str(metadata[ours])) for key, ours in _NAMES.items() if metadata.get(ours)
    }
    entry = next((e for e in usage if all(e.get(k) == names.get(k) for k in _NAMES)), None)
    if entry is None:
        usage.append(entry := names)
    counts = {
        "inputTokens": used.get("input_tokens"),
        "outputTokens": used.get("output_tokens"),
        "totalTokens": used.get("total_tokens"),
        "reasoningTokens": used.get("output_token_details", {}).get("reasoning"),
        "cachedInputTokens": used.get("input_token_details", {}).get("cache_read"),
        "cacheWriteInputTokens": used.get("input_token_details", {}).get("cache_creation"),
    }
    for key, tokens in counts.items():
        if tokens is not None:
            entry[key] = entry.get(key, 0) + max(tokens, 0)
