"""A graph that logs, traces and reports usage, in a module that sets OpenTelemetry up."""

import logging
from pathlib import Path

from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

USAGE = {"input_tokens": 30, "output_tokens": 7, "total_tokens": 37}

provider = TracerProvider()
exporter = ConsoleSpanExporter(
    out=Path("spans.jsonl").open("a"),  # noqa: SIM115
    formatter=lambda span: span.to_json(indent=None) + "\n",
)
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)


async def answer(state):
    text = state["messages"][-1].text
    with trace.get_tracer(__name__).start_as_current_span("their work"):
        logging.getLogger("theirs").warning("Asked: %s", text)
    model = FakeMessagesListChatModel(responses=[AIMessage("Noted.", usage_metadata=USAGE)])
    return {"messages": [await model.ainvoke(text)]}


observed = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer")
