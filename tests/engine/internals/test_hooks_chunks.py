"""A model's reply can still be replaced before its caller gets it, whether it streams or not."""

import functools
import operator

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables import RunnableLambda

from runwire.engine.internals import hooks

hooks.install()


class Shouting:
    def model_input(self, model, messages):
        return None

    def sound_reply(self, reply):
        return AIMessageChunk(reply.content.upper())


@pytest.mark.parametrize(
    "reply_of",
    [
        lambda model: model.invoke("Hi", stream=True),
        lambda model: functools.reduce(operator.add, model.stream("Hi")),
    ],
)
def test_a_listener_chooses_the_sum_of_all_chunks_whoever_adds_them(reply_of):
    """So a call that was cut is known as such, though LangChain completes its arguments."""
    model = GenericFakeChatModel(messages=iter(["one two three"] * 2))
    config = {"configurable": {hooks.CONFIG_KEY: Shouting()}}

    assert RunnableLambda(reply_of).invoke(model, config).content == "ONE TWO THREE"
    assert reply_of(model).content == "one two three"


def test_a_callback_can_replace_a_whole_reply():
    """So a reply that did not stream is made sound too."""

    class Replacing(BaseCallbackHandler):
        def on_llm_end(self, response, **_):
            response.generations[0][0].message = AIMessage("replaced")

    model = GenericFakeChatModel(messages=iter(["one"]))
    assert model.invoke("Hi", {"callbacks": [Replacing()]}).content == "replaced"
