"""Every way to call a chat model lets the listener change its input, until its reply begins."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware
from langchain_core.language_models import ParrotFakeChatModel
from langchain_core.messages import AIMessageChunk, HumanMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import RunnableLambda

from runwire.engine.internals import hooks
from runwire.engine.internals.callbacks import StreamingHandler
from tests.engine.internals.test_hooks import Listener

hooks.install()


class Picky(ParrotFakeChatModel):
    def _stream(self, messages, *_, **__):
        text = messages[-1].text
        if text != "refused":
            yield ChatGenerationChunk(message=AIMessageChunk(text))
        if text != "taken":
            raise ValueError(text)


class Offering(Listener):
    """A listener, and the input that it gives."""

    def __init__(self, *texts):
        super().__init__()
        self.texts, self.taken = list(texts), []

    def model_input(self, model, messages):
        return self

    @property
    def messages(self):
        return [HumanMessage(self.texts[0])]

    def try_again(self, error):
        del self.texts[0]
        return bool(self.texts)

    def note_taken(self):
        self.taken.append(self.texts[0])


async def ainvoke(text):
    return (await Picky().ainvoke(text)).text


async def astream(text):
    return "".join([chunk.text async for chunk in Picky().astream(text)])


every_way = pytest.mark.parametrize(
    "way",
    [
        lambda text: Picky().invoke(text).text,
        lambda text: "".join(chunk.text for chunk in Picky().stream(text)),
        ainvoke,
        astream,
    ],
)


def run(way, listener):
    config = {"configurable": {hooks.CONFIG_KEY: listener}, "callbacks": [StreamingHandler()]}
    return asyncio.run(RunnableLambda(way).ainvoke("the graph's", config))


@every_way
def test_a_refused_call_is_made_again_with_the_next_input(way):
    listener = Offering("refused", "taken")

    assert (run(way, listener), listener.taken) == ("taken", ["taken"])


@every_way
@pytest.mark.parametrize("texts", [["refused"], ["broken off", "taken"]])
def test_it_fails_with_no_other_input_or_once_the_reply_has_begun(way, texts):
    with pytest.raises(ValueError, match=texts[0]):
        run(way, Offering(*texts))


def chained(other, caught):
    chain = Picky().with_fallbacks([other], exceptions_to_handle=caught)

    async def way(text):
        return (await chain.ainvoke(text)).text

    return way


def chained_stream(other, caught):
    chain = Picky().with_fallbacks([other], exceptions_to_handle=caught)
    return lambda text: "".join(chunk.text for chunk in chain.stream(text))


def with_middleware(other, caught):
    agent = create_agent(Picky(), middleware=[ModelFallbackMiddleware(other, fallback_on=caught)])

    async def way(text):
        return (await agent.ainvoke({"messages": [text]}))["messages"][-1].text

    return way


@pytest.mark.parametrize("build", [chained, chained_stream, with_middleware])
@pytest.mark.parametrize(
    ("other", "caught", "answer"),
    [
        (ParrotFakeChatModel(), (Exception,), "refused"),
        (ParrotFakeChatModel(), (KeyError,), "taken"),
        (Picky(), (Exception,), "taken"),
    ],
)
def test_the_graph_s_fallback_gets_the_whole_input_first(build, other, caught, answer):
    assert run(build(other, caught), Offering("refused", "taken")) == answer
