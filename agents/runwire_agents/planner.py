"""A planner whose `plan` is shared state, which the user may edit between any two steps.

The model's calls refer to the plan as it was `shown`, and are applied to the plan as it is now, so
they never undo an edit. Each step ends in a tool result, where a steered message can enter.
"""

import json
from typing import Any, Literal, NotRequired

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolCall, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel import Pregel
from langgraph.types import Command
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

PROMPT = (
    "You help the user reach a goal by working through a plan. For a new goal, call WritePlan with "
    "three to five short steps. Then, in each reply, do only the first step that is not done: "
    "write its result in a few sentences and call FinishStep. The user edits the plan while you "
    "work, so trust the current plan at the end of the conversation over what you remember. If "
    "they ask for a change, use AddStep or DropStep. When every step is done, sum up briefly."
)
PLAN_NOTE = "The current plan (an automatic note, not the user's words):\n"


class Step(TypedDict, total=False):
    """A client may leave out any key of a `TypedDict`."""

    title: str
    done: bool


class PlannerState(MessagesState):
    plan: NotRequired[list[Step]]
    shown: NotRequired[list[Step]]


class WritePlan(BaseModel):
    """Replace the plan with one for a new goal."""

    steps: list[str] = Field(min_length=1)

    def apply(self, plan: list[Step], shown: list[Step]) -> tuple[list[Step], str]:
        if plan != shown:
            raise ValueError("The plan changed meanwhile. Read it again first.")
        return [Step(title=title, done=False) for title in self.steps], "The plan is written."


class AddStep(BaseModel):
    """Add a step to the end of the plan."""

    title: str

    def apply(self, plan: list[Step], shown: list[Step]) -> tuple[list[Step], str]:
        return [*plan, Step(title=self.title, done=False)], f"Added: {self.title}"


class FinishStep(BaseModel):
    """Mark the step with this number as done."""

    number: int

    def apply(self, plan: list[Step], shown: list[Step]) -> tuple[list[Step], str]:
        at = _find_step(self.number, plan, shown)
        done = Step(title=plan[at].get("title", ""), done=True)
        return [*plan[:at], done, *plan[at + 1 :]], f"Done: {done['title']}"


class DropStep(BaseModel):
    """Take the step with this number out of the plan."""

    number: int

    def apply(self, plan: list[Step], shown: list[Step]) -> tuple[list[Step], str]:
        at = _find_step(self.number, plan, shown)
        return [*plan[:at], *plan[at + 1 :]], f"Dropped: {plan[at].get('title', '')}"


TOOLS: dict[str, type[WritePlan | AddStep | FinishStep | DropStep]] = {
    tool.__name__: tool for tool in (WritePlan, AddStep, FinishStep, DropStep)
}
LABELS = {
    "WritePlan": "Writing the plan",
    "AddStep": "Adding a step",
    "FinishStep": "Ticking off the step",
    "DropStep": "Dropping a step",
}


def _find_step(number: int, plan: list[Step], shown: list[Step]) -> int:
    if not 1 <= number <= len(shown):
        raise ValueError(f"There is no step {number}.")
    if shown[number - 1] not in plan:
        raise ValueError("That step was changed or removed meanwhile. Follow the current plan.")
    return plan.index(shown[number - 1])


def _apply(call: ToolCall, plan: list[Step], shown: list[Step]) -> tuple[list[Step], ToolMessage]:
    status = "success"
    try:
        if call["name"] not in TOOLS:
            raise ValueError(f"The tools are {', '.join(TOOLS)}.")
        plan, result = TOOLS[call["name"]](**call["args"]).apply(plan, shown)
    except ValueError as error:
        result, status = str(error), "error"
    return plan, ToolMessage(result, tool_call_id=call["id"], name=call["name"], status=status)


def update_plan(state: PlannerState) -> Command[Literal["work", "__end__"]]:
    plan, shown, reply = state.get("plan", []), state.get("shown", []), state["messages"][-1]
    if not isinstance(reply, AIMessage):
        return Command(goto="work")
    results = []
    for call in reply.tool_calls:
        plan, result = _apply(call, plan, shown)
        results.append(result)
    # A step that the user added during the closing words still gets done.
    more = results or (plan != shown and not all(step.get("done") for step in plan))
    return Command(update={"plan": plan, "messages": results}, goto="work" if more else "__end__")


def build_planner(model: BaseChatModel) -> Pregel[Any, Any, Any, Any]:
    with_tools = model.bind_tools(list(TOOLS.values()))

    async def work(state: PlannerState) -> dict[str, Any]:
        plan = state.get("plan", [])
        numbered = [{"title": "", **step, "number": number} for number, step in enumerate(plan, 1)]
        note = HumanMessage(PLAN_NOTE + json.dumps(numbered, ensure_ascii=False))
        reply = await with_tools.ainvoke([SystemMessage(PROMPT), *state["messages"], note])
        return {"messages": [reply], "shown": plan}

    builder = StateGraph(PlannerState)
    builder.add_node("work", work)
    builder.add_node("update_plan", update_plan)
    builder.add_edge(START, "work")
    builder.add_edge("work", "update_plan")
    return builder.compile()
