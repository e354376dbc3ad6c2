"""Why a provider ended a reply before the model had finished, in each provider's spelling."""

from collections.abc import Iterator, Mapping

from langchain_core.messages import AIMessage

from runwire_protocol.marks import CutReason

_KEYS = (
    "finish_reason",  # OpenAI's chat completions and their imitators, and Gemini
    "stop_reason",  # Anthropic
    "stopReason",  # Bedrock
    "done_reason",  # Ollama
    "normalized_finish_reason",  # LangChain's own, which only some packages set
)
_SPELLINGS: dict[CutReason, tuple[str, ...]] = {
    "length": (
        *("length", "max_tokens", "max_output_tokens", "model_length"),
        *("model_context_window_exceeded", "context_exceeded"),
    ),
    "content_filter": (
        *("content_filter", "guardrail_intervened", "safety", "recitation", "blocklist", "spii"),
        *("prohibited_content", "image_safety", "image_prohibited_content", "image_recitation"),
    ),
    "refusal": ("refusal",),
    "error": ("error", "malformed_"),
}


def cut_reason(message: AIMessage) -> CutReason | None:
    for given in _reasons_given(message.response_metadata):
        for reason, spellings in _SPELLINGS.items():
            # LangChain joins the strings of chunks, so one that comes twice reads "lengthlength".
            if isinstance(given, str) and given.lower().startswith(spellings):
                return reason
    return "refusal" if _has_refusal(message) else None


def _reasons_given(metadata: Mapping[str, object]) -> Iterator[object]:
    yield from map(metadata.get, _KEYS)
    match metadata:
        case {"incomplete_details": {"reason": reason}}:  # OpenAI's Responses
            yield reason
        case {"prompt_feedback": {"block_reason": reason}}:  # Gemini, if it blocks the prompt
            yield reason


def _has_refusal(message: AIMessage) -> bool:
    blocks = () if isinstance(message.content, str) else message.content
    has_block = any(isinstance(block, dict) and block.get("type") == "refusal" for block in blocks)
    return has_block or bool(message.additional_kwargs.get("refusal"))
