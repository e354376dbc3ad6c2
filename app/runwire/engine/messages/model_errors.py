"""What kind of failure a model's provider has reported.

LangChain has standard errors for the commonest kinds, which not every package raises. So HTTP
statuses and providers' codes are read too. An error's words are never searched or passed on.
"""

from collections.abc import Iterator, Mapping
from enum import StrEnum

from langchain_core import exceptions

from runwire.engine.internals.tracebacks import (
    came_from_model,
    came_from_reply_parser,
    came_from_tool,
)


class Kind(StrEnum):
    """Each is the `code` of a `RUN_ERROR`."""

    RATE_LIMIT = "model_rate_limit"
    QUOTA = "model_quota"
    CONTEXT = "model_context_too_long"
    CONTENT = "model_content_refused"
    CREDENTIALS = "model_credentials"
    UNAVAILABLE = "model_unavailable"


MESSAGES = {
    Kind.RATE_LIMIT: "The model has too many requests. Try again shortly.",
    Kind.QUOTA: "The account with the model's provider has no credit left.",
    Kind.CONTEXT: "The conversation is too long for the model.",
    Kind.CONTENT: "The model's provider refused the content.",
    Kind.CREDENTIALS: "The model's provider did not accept the server's credentials.",
    Kind.UNAVAILABLE: "The model is not available. Try again shortly.",
}

_STANDARD = {
    exceptions.ContextOverflowError: Kind.CONTEXT,
    exceptions.ModelRefusalError: Kind.CONTENT,
    exceptions.ModelRateLimitError: Kind.RATE_LIMIT,
    exceptions.ModelAuthenticationError: Kind.CREDENTIALS,
    exceptions.ModelPermissionDeniedError: Kind.CREDENTIALS,
}
# Providers' codes, and the names of the classes that their packages raise with no code.
_NAMES = {
    Kind.QUOTA: {"insufficient_quota", "billing_error"},
    Kind.RATE_LIMIT: {"rate_limit_exceeded", "rate_limit_error", "throttlingexception"},
    Kind.CONTEXT: {"context_length_exceeded", "exceed_context_size_error"},
    Kind.CONTENT: {
        "content_filter",
        "content_policy_violation",
        "image_content_policy_violation",
        "invalid_prompt",
        "contentfilterfinishreasonerror",
    },
    Kind.CREDENTIALS: {
        "invalid_api_key",
        "api_key_invalid",
        "authentication_error",
        "nocredentialserror",
        "defaultcredentialserror",
    },
    Kind.UNAVAILABLE: {"overloaded_error", "apiconnectionerror", "transporterror"},
}
_STATUSES = {
    401: Kind.CREDENTIALS,
    402: Kind.QUOTA,
    403: Kind.CREDENTIALS,
    408: Kind.UNAVAILABLE,
    429: Kind.RATE_LIMIT,
}
_BAD_REQUEST = (400, 413, 415, 422)
_CANNOT_CONVERT = (ValueError, LookupError, TypeError, NotImplementedError)
"""What a package raises, before any request, for a block that it has no form for."""
_PROVIDERS_PACKAGES = ("openai.", "anthropic.", "google.genai.")


def kind_of(error: BaseException, is_models: bool = False) -> Kind | None:
    """Give the kind of the model's failure behind an error, if there is one of a known kind."""
    return next(filter(None, map(_kind, _of_models(error, is_models))), None)


def status_of(error: BaseException) -> int | None:
    """Give the HTTP status behind a model call's error."""
    return next(filter(None, map(_status, _of_models(error, is_models=True))), None)


def may_refuse_input(error: BaseException) -> bool:
    """Tell whether a model call's error may mean that it cannot take a part of its input."""
    if not is_unexplained(error):
        return False
    if status := status_of(error):
        return status in _BAD_REQUEST
    return isinstance(error, (exceptions.ModelInvalidRequestError, *_CANNOT_CONVERT))


def is_unexplained(error: BaseException) -> bool:
    """Tell whether a model call's error leaves its cause open. Local servers say 500 for any."""
    if any(map(came_from_reply_parser, _of_models(error, is_models=True))):
        return False
    return kind_of(error, is_models=True) is None or status_of(error) == 500


def may_be_due_to_attachments(error: BaseException) -> bool:
    """Tell whether attachments may have caused a run's error, and would fail later turns too."""
    # Any code's outage or rate limit is told as a model's is.
    if kind := kind_of(error, is_models=True):
        return kind in (Kind.CONTENT, Kind.CONTEXT)
    # A chat model that fails for another reason is tried without them when it is called.
    return not any(map(came_from_model, _of_models(error)))


def _of_models(error: BaseException, is_models: bool = False) -> Iterator[BaseException]:
    """Yield those of an error and its causes that are a model's, outermost first."""
    seen, waiting = set(), [(error, is_models, False)]
    while waiting:
        one, in_model, in_tool = waiting.pop(0)
        if id(one) in seen:
            continue
        seen.add(id(one))
        # A cause's traceback starts where it was caught, so what lies around that is passed down.
        in_model = in_model or came_from_model(one) or isinstance(one, exceptions.ModelError)
        in_tool = in_tool or came_from_tool(one)
        is_providers = f"{type(one).__module__}.".startswith(_PROVIDERS_PACKAGES)
        if in_model or (is_providers and not in_tool):
            yield one
        members = one.exceptions if isinstance(one, BaseExceptionGroup) else ()
        causes = [*members, one.__cause__ or one.__context__]
        waiting += [(cause, in_model, in_tool) for cause in causes if cause is not None]


def _kind(error: BaseException) -> Kind | None:
    names = {name.lower() for name in _names(error)}
    for kind, known in _NAMES.items():
        if names & known:
            return kind
    for standard, kind in _STANDARD.items():
        if isinstance(error, standard):
            return kind
    status = _status(error) or 0
    if status in _STATUSES:
        return _STATUSES[status]
    may_pass = isinstance(error, exceptions.ModelError) and error.is_retryable
    if status >= 500 or may_pass or isinstance(error, ConnectionError | TimeoutError):
        return Kind.UNAVAILABLE
    return None


def _names(error: BaseException) -> Iterator[str]:
    yield from (cls.__name__ for cls in type(error).__mro__)
    yield from _codes_in({key: getattr(error, key, None) for key in ("code", "type")})
    for key in ("body", "details", "response"):
        yield from _codes_in(getattr(error, key, None))
    if type(error) is ValueError:
        # For an error inside a stream of OpenAI's Responses API, LangChain keeps only a text. It
        # opens with the code, as `code: ...` or as `ResponseError(code='code', ...`.
        text = str(error).removeprefix("ResponseError(code='")
        yield text.partition("'")[0].partition(": ")[0]


def _codes_in(body: object) -> Iterator[str]:
    if isinstance(body, list):
        for item in body:
            yield from _codes_in(item)
    elif isinstance(body, Mapping):
        for key, value in body.items():
            if key in ("code", "Code", "type", "reason") and isinstance(value, str):
                yield value
            else:
                yield from _codes_in(value)


def _status(error: BaseException) -> int | None:
    """Give the HTTP status, which each package keeps in a place of its own."""
    response = getattr(error, "response", None)
    found = [getattr(error, key, None) for key in ("status_code", "code", "status")]
    found.append(getattr(response, "status_code", None))
    if isinstance(response, Mapping):
        found.append(response.get("ResponseMetadata", {}).get("HTTPStatusCode"))
    match error.args:  # LangChain raises the error that a gateway has put in a successful answer.
        case [{"code": code}]:
            found.append(code)
    return next((one for one in found if isinstance(one, int) and 400 <= one < 600), None)
