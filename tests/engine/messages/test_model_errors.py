"""A provider's failure has the same code, whichever package raised it and however it is wrapped."""

import httpx
import openai
import pytest
from langchain_core import exceptions
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

from runwire.engine.messages.model_errors import Kind, is_unexplained, kind_of, may_refuse_input

REQUEST = httpx.Request("POST", "http://provider.invalid")


def http_error(status):
    return httpx.HTTPStatusError("No.", request=REQUEST, response=httpx.Response(status))


def openai_error():
    return openai.RateLimitError("No.", response=httpx.Response(429, request=REQUEST), body=None)


def bedrock_error(code, status):
    error = Exception("No.")
    error.response = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return error


def raised_by(function, *args):
    with pytest.raises(Exception) as caught:  # noqa: PT011
        function(*args)
    return caught.value


def from_model(error):
    class Failing(FakeListChatModel):
        def _call(self, *_, **__):
            raise error

    return raised_by(Failing(responses=[]).invoke, "hi")


def from_tool(error):
    @tool
    def fetch() -> str:
        """Fetch something."""
        raise error

    return raised_by(fetch.invoke, {})


def wrapping(cause):
    error = RuntimeError("Wrapped.")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (from_model(http_error(429)), Kind.RATE_LIMIT),
        (from_model(http_error(401)), Kind.CREDENTIALS),
        (from_model(http_error(503)), Kind.UNAVAILABLE),
        (from_model(httpx.ConnectError("No.")), Kind.UNAVAILABLE),
        (from_model(bedrock_error("throttlingException", 400)), Kind.RATE_LIMIT),
        (from_model(bedrock_error("AccessDeniedException", 403)), Kind.CREDENTIALS),
        (from_model(wrapping(http_error(429))), Kind.RATE_LIMIT),
        (from_model(ValueError("rate_limit_exceeded: Slow down.")), Kind.RATE_LIMIT),
        (from_model(ValueError("ResponseError(code='invalid_prompt', message='')")), Kind.CONTENT),
        (from_model(ValueError({"code": 429, "message": "No."})), Kind.RATE_LIMIT),
        (wrapping(wrapping(from_model(http_error(429)))), Kind.RATE_LIMIT),
        (ExceptionGroup("", [KeyError(), from_model(http_error(401))]), Kind.CREDENTIALS),
        (exceptions.ModelRefusalError(), Kind.CONTENT),
        (wrapping(exceptions.ContextOverflowError()), Kind.CONTEXT),
        (openai_error(), Kind.RATE_LIMIT),
        (from_tool(from_model(http_error(429))), Kind.RATE_LIMIT),
        (from_tool(http_error(429)), None),
        (from_tool(http_error(401)), None),
        (from_tool(wrapping(openai_error())), None),
        (http_error(429), None),
        (from_model(http_error(400)), None),
        (from_model(RuntimeError("429: rate limit exceeded")), None),
    ],
)
def test_only_a_model_s_failure_has_a_kind(error, kind):
    assert kind_of(error) is kind


def test_a_chain_that_loops_has_an_end():
    error = wrapping(None)
    error.__cause__ = wrapping(error)

    assert kind_of(error) is None


@pytest.mark.parametrize(
    ("error", "may"),
    [
        (http_error(400), True),
        (ValueError("Block of type audio is not supported."), True),
        (http_error(429), False),
        (http_error(404), False),
        (exceptions.ContextOverflowError(), False),
        (RuntimeError(), False),
    ],
)
def test_only_a_bad_request_may_be_a_refusal_of_the_input(error, may):
    assert may_refuse_input(error) is may


class Bill(BaseModel):
    total: int


MESSAGE = {"role": "assistant", "content": "{}"}
ITEM = {"type": "message", "content": [{"type": "output_text", "text": "{}"}]}


@pytest.mark.parametrize(
    "answer", [{"choices": [{"finish_reason": "stop", "message": MESSAGE}]}, {"output": [ITEM]}]
)
def test_a_reply_that_does_not_fit_its_schema_is_no_fault_of_the_input(answer):
    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json=answer)))
    options = {"http_client": client, "use_responses_api": "output" in answer}
    model = ChatOpenAI(model="gpt-mock", api_key="unused", **options)

    error = raised_by(model.with_structured_output(Bill).invoke, "hi")

    assert isinstance(error, ValueError)
    assert not is_unexplained(error) and not may_refuse_input(error)
