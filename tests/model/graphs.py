"""Agents on the model that `OPENAI_BASE_URL` leads to."""

from langchain.agents import create_agent
from langchain.chat_models import init_chat_model

from tests.model import ENDLESS_TOKENS


def _agent(**options):
    return create_agent(
        init_chat_model("openai:local", temperature=0, stream_usage=True, **options)
    )


brief = _agent(max_tokens=40)
endless = _agent(max_tokens=ENDLESS_TOKENS, extra_body={"ignore_eos": True})
