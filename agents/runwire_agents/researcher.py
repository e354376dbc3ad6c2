"""A researcher that splits a topic into questions, answers them in parallel and sums up."""

import json
import operator
import re
from typing import Annotated, Any, NotRequired

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel import Pregel
from langgraph.types import Overwrite, Send
from typing_extensions import TypedDict

MAX_QUESTIONS = 4
SPLIT_PROMPT = (
    "Split the user's latest request into three research questions that each stand alone. Write "
    "one on each line, and nothing else. If there is nothing to research, write NONE."
)
INVESTIGATE_PROMPT = "Answer this research question in two or three sentences. Say what is unsure."
SUM_UP_PROMPT = (
    "Answer the user from the findings below, briefly, and heed anything that they added since. "
    "If there are no findings, ask what they would like researched.\n"
)


class Question(TypedDict):
    question: str


class Finding(Question):
    answer: str


class ResearchState(MessagesState):
    questions: NotRequired[list[str]]
    findings: Annotated[list[Finding], operator.add]


def _read_questions(text: str) -> list[str]:
    lines = [re.sub(r"^\s*(\d+[.)]|[-*•])\s+", "", line).strip() for line in text.splitlines()]
    # Models like to open with a line such as "Here are the questions:".
    questions = [line for line in lines if line.rstrip(".") not in ("", "NONE") and line[-1] != ":"]
    return questions[:MAX_QUESTIONS]


def fan_out(state: ResearchState) -> list[Send] | str:
    return [Send("investigate", Question(question=each)) for each in state["questions"]] or "sum_up"


def build_researcher(model: BaseChatModel) -> Pregel[Any, Any, Any, Any]:
    async def split(state: ResearchState) -> dict[str, Any]:
        # The tag keeps this call off the screen: its reply is not part of the conversation.
        prompt = [SystemMessage(SPLIT_PROMPT), *state["messages"]]
        reply = await model.ainvoke(prompt, {"tags": ["nostream"]})
        return {"questions": _read_questions(reply.text), "findings": Overwrite([])}

    async def investigate(state: Question) -> dict[str, Any]:
        question = state["question"]
        reply = await model.ainvoke([SystemMessage(INVESTIGATE_PROMPT), HumanMessage(question)])
        return {"findings": [Finding(question=question, answer=str(reply.text))]}

    async def sum_up(state: ResearchState) -> dict[str, Any]:
        prompt = SystemMessage(SUM_UP_PROMPT + json.dumps(state["findings"], ensure_ascii=False))
        return {"messages": [await model.ainvoke([prompt, *state["messages"]])]}

    builder = StateGraph(ResearchState)
    builder.add_node("split", split)
    builder.add_node("investigate", investigate, input_schema=Question)
    builder.add_node("sum_up", sum_up)
    builder.add_edge(START, "split")
    builder.add_conditional_edges("split", fan_out, ["investigate", "sum_up"])
    builder.add_edge("investigate", "sum_up")
    return builder.compile()
