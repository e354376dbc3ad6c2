"""Graphs that use what the stream can show, written as a user would write them."""

import asyncio
import json
import operator
from typing import Annotated, TypedDict

from copilotkit import CopilotKitMiddleware
from copilotkit.langgraph import (
    copilotkit_customize_config,
    copilotkit_emit_message,
    copilotkit_emit_state,
    copilotkit_emit_tool_call,
)
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelFallbackMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    after_model,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.tools import ToolRuntime, tool
from langchain_core.callbacks import adispatch_custom_event
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.config import get_stream_writer
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, Send, interrupt

from runwire import Agent, Artifact, ClaimGate, report_progress
from tests.support.graphs.agents import State, answer, chat, in_sequence, model, tool_loop
from tests.support.graphs.model import ScriptedModel, current_probe
from tests.support.graphs.tools import TOOLS, lookup, pay

SYSTEM_PROMPT = "You are bound by the secret house rules."
helper = create_agent(model, TOOLS, name="helper")


@tool
async def delegate(job: str) -> str:
    """Have another agent do a job."""
    try:
        return (await helper.ainvoke({"messages": [HumanMessage(job)]}))["messages"][-1].text
    except RuntimeError:
        return "The helper failed."


@tool
async def sum_up(text: str) -> str:
    """Ask a model, with no agent around it."""
    return (await model.ainvoke([HumanMessage(text)])).text


@tool
async def cancel_plan(works: bool = True, gate: str | None = None, says: str = "ok") -> str:
    """Cancel the plan."""
    if gate:
        await current_probe().hold(gate)
    if not works:
        raise ValueError("The billing system is down.")
    return says


@tool
def fetch_page(size: int) -> str:
    """Return a long text."""
    return "z" * size


@tool(response_format="content_and_artifact")
async def list_orders(gate: str) -> tuple[str, dict]:
    """Report progress, then return a table."""
    report_progress("Reading", 0.5)
    await current_probe().hold(gate)
    return "1 order", {"columns": ["id"], "rows": [["A1"]]}


@tool
def draw(title: str, labels: list[str]) -> str:
    """Draw a chart."""
    current_probe().record("tool", ["draw", {"title": title, "labels": labels}])
    return "drawn"


@tool
def search(query: str) -> str:
    """Find pages."""
    return json.dumps([{"url": "https://example.org/tides", "title": "Tides"}])


@tool
def snap() -> list[dict]:
    """Take a picture."""
    picture = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}
    return [{"type": "text", "text": "Here."}, picture]


@tool
async def remember(fact: str, runtime: ToolRuntime) -> str:
    """Keep a fact for other threads."""
    await runtime.store.aput(("facts", fact), "key", {"fact": fact})
    return "kept"


@tool
def recall(fact: str, runtime: ToolRuntime) -> str:
    """Give what is kept, from a thread of the process."""
    found = [(item.namespace, item.value) for item in runtime.store.search(("facts", fact))]
    return json.dumps([found, runtime.store.list_namespaces(prefix=("facts", fact))])


@wrap_tool_call
async def errors_as_results(request, handler):
    try:
        return await handler(request)
    except ValueError as error:
        return ToolMessage(str(error), tool_call_id=request.tool_call["id"], status="error")


@wrap_tool_call
async def fall_back(request, handler):
    try:
        return await handler(request)
    except ValueError:
        call = request.tool_call
        status = {"status": "success"} if call["args"]["says"] == "Queued." else {}
        return ToolMessage(call["args"]["says"], tool_call_id=call["id"], **status)


list_orders.metadata = {"label": "Listing your orders", "artifact": Artifact("table")}
ALL = [*TOOLS, delegate, cancel_plan, fetch_page, list_orders, draw, search, snap, remember, recall]
ALL += [sum_up]


def agent_with(*middleware):
    middleware = [errors_as_results, *middleware]
    return create_agent(model, ALL, system_prompt=SYSTEM_PROMPT, middleware=middleware)


def saying(*texts):
    return GenericFakeChatModel(messages=iter(texts))


@after_model
def censor(state, runtime):
    if "forbidden" in (last := state["messages"][-1]).text and last.type == "ai":
        return {"messages": [RemoveMessage(last.id), AIMessage("I cannot say that.")]}
    if "classified" in last.text and last.type == "ai":
        content = last.text.replace("classified", "[REDACTED]")
        return {"messages": [last.model_copy(update={"content": content})]}
    return None


@wrap_model_call
async def switch_model(request, handler):
    is_hard = "hard" in request.messages[-1].text
    return await handler(
        request.override(model=saying("From the big one."), tools=[]) if is_hard else request
    )


@wrap_model_call
async def refuse_documents(request, handler):
    blocks = [b for m in request.messages for b in m.content if isinstance(b, dict)]
    if files := [block for block in blocks if block["type"] == "file"]:
        current_probe().record("files", files)
        raise RuntimeError("Documents are not supported.")
    return await handler(request)


async def rebuild(state):
    return {"messages": [AIMessage((await model.ainvoke(state["messages"])).text.strip())]}


async def add_call(state):
    reply = await model.ainvoke(state["messages"])
    if state["messages"][-1].type == "human":
        reply.tool_calls = [{"id": f"for-{reply.id}", "name": "lookup", "args": {"key": "a"}}]
    return {"messages": [reply]}


async def route(state, config):
    quiet = copilotkit_customize_config(config, emit_messages=False, emit_tool_calls=False)
    await saying("ROUTER thinks").ainvoke("Where to?", quiet)
    flags = {"metadata": {"emit-messages": False, "emit-tool-calls": False}}
    await saying("ROUTER again").ainvoke("Where to?", flags)


async def confirm(state):
    interrupt("Go on?")


async def emit(state, config):
    get_stream_writer()({"done": 1})
    get_stream_writer()({"name": "runwire.waiting", "value": None})
    await adispatch_custom_event("tick", [1])
    await copilotkit_emit_state(config, {"count": 1, "unknown": 2})
    await copilotkit_emit_message(config, "Stays.")
    await copilotkit_emit_tool_call(config, name="flash", args={"times": 2})
    return {"count": 2, "messages": [AIMessage("Stays.")]}


async def predict(state):
    rules = [{"state_key": "plan", "tool": "store", "tool_argument": "plan"}]
    reply = await model.ainvoke(state["messages"], {"metadata": {"predict_state": rules}})
    return {"messages": [reply]}


class PageState(State):
    tools: list


PageState.__annotations__["ag-ui"] = dict


async def see_page(state, config):
    seen = [state["tools"], state["ag-ui"]["context"], config["configurable"]["forwarded_props"]]
    current_probe().record("page", seen)


class Findings(MessagesState):
    found: Annotated[list[str], operator.iadd]


async def investigate(state):
    return {"found": [(await model.ainvoke([HumanMessage(state["job"])])).text]}


def split(state):
    return [Send("investigate", {"job": job}) for job in state["messages"][-1].text.split("|")]


def fanning_out(**schemas):
    builder = StateGraph(Findings, **schemas).add_node(investigate)
    return builder.add_conditional_edges(START, split).compile()


async def investigate_privately(state):
    await fanning.ainvoke({"messages": state["messages"]})


@tool
def hand_over(runtime: ToolRuntime) -> Command:
    """Hand the conversation to billing."""
    done = ToolMessage("handed over", tool_call_id=runtime.tool_call_id)
    update = {"messages": [*runtime.state["messages"], done]}
    return Command(goto="billing", graph=Command.PARENT, update=update)


@task
async def ask_model(messages):
    return await model.ainvoke(messages)


@task
async def run_tool(call):
    return await next(tool for tool in ALL if tool.name == call["name"]).ainvoke(call)


@entrypoint()
async def functional(messages: list, previous=None):
    history = add_messages(previous or [], messages)
    while (history := [*history, await ask_model(history)])[-1].tool_calls:
        history += [await run_tool(call) for call in history[-1].tool_calls]
    return entrypoint.final(value=history[-1], save=history)


async def run_own_tools(state):
    """It gives tools only their arguments, and results no status."""

    async def run(call):
        try:
            said = await next(t for t in ALL if t.name == call["name"]).ainvoke(call["args"])
        except ValueError:
            said = "That did not work."
        return ToolMessage(said, tool_call_id=call["id"])

    return {"messages": await asyncio.gather(*map(run, state["messages"][-1].tool_calls))}


async def run_in_changing_order(state):
    """Each time that it runs, the tools reach their questions in the other order."""
    calls, probe = state["messages"][-1].tool_calls, current_probe()
    if state.get("plan"):
        interrupt({"message": state["plan"]})
    probe.record("pass", None)
    step = -1 if len(probe.values("pass")) % 2 else 1
    runs = [pay.ainvoke(call if state.get("data") else call["args"]) for call in calls[::step]]
    results = (await asyncio.gather(*runs))[::step]
    said = [getattr(result, "content", result) for result in results]
    pairs = zip(said, calls, strict=True)
    return {"messages": [ToolMessage(text, tool_call_id=call["id"]) for text, call in pairs]}


async def pay_from_state(state):
    (call,) = state["messages"][-1].tool_calls
    if state.get("plan"):
        await lookup.ainvoke({"key": state["plan"]})
    said = await pay.ainvoke(call["args"] | {"amount": state["count"]})
    return {"messages": [ToolMessage(said, tool_call_id=call["id"])]}


async def run_in_turn(state):
    calls, by_name = state["messages"][-1].tool_calls, {tool.name: tool for tool in ALL}
    return {"messages": [await by_name[call["name"]].ainvoke(call) for call in calls]}


def looping(tools, schema=MessagesState):
    builder = StateGraph(schema).add_node("model", answer).add_node("tools", tools)
    builder.add_edge(START, "model").add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition)


async def consult(state, config):
    quiet = copilotkit_customize_config(config, emit_messages=False, emit_tool_calls=False)
    await helper.ainvoke({"messages": [HumanMessage("ROUTER")]}, quiet)
    no_calls = copilotkit_customize_config(config, emit_messages=True, emit_tool_calls=False)
    return await helper.ainvoke(state, no_calls)


async def work_unseen(state, config):
    no_calls = copilotkit_customize_config(config, emit_messages=True, emit_tool_calls=False)
    return await looping_inside.ainvoke(state, no_calls)


def check(state):
    last = state["messages"][-1]
    if "forbidden" in last.text:
        return {"messages": [RemoveMessage(message.id) for message in state["messages"][-2:]]}
    return {"messages": [AIMessage(last.text.replace("classified", "[REDACTED]"), id=last.id)]}


def keep_first(state):
    messages = state["messages"]
    return {"messages": [RemoveMessage(m.id) for m in messages[1:] if len(messages) > 2]}


def split_messages(state):
    jobs = state["messages"][-1].text.split("|")
    return [Send("worker", {"messages": [HumanMessage(job)]}) for job in jobs]


class Plain(TypedDict):
    messages: list


class Reformatted(TypedDict):
    messages: Annotated[list, add_messages(format="langchain-openai")]


class Breaking(ScriptedModel):
    async def _astream(self, messages, **options):
        yield await anext(super()._astream(messages))
        raise ConnectionError


def append_dict(state):
    return {"messages": [*state["messages"], {"role": "assistant", "content": "Noted."}]}


def append_in_window(state):
    return {"messages": append_dict(state)["messages"][-4:]}


def redacting():
    flags = dict.fromkeys(["apply_to_input", "apply_to_output", "apply_to_tool_results"], True)
    return agent_with(PIIMiddleware("email", **flags))


def summarising():
    summariser = saying(*["SUMMARY of it all"] * 9)
    return agent_with(
        SummarizationMiddleware(summariser, trigger=("messages", 3), keep=("messages", 2))
    )


rich = Agent(
    agent_with(switch_model, refuse_documents),
    labels={"lookup": "Looking it up"},
    artifacts={"draw": Artifact("chart", live=True), "cancel_plan": Artifact("card")},
)
gated = Agent(agent_with(), claims=ClaimGate())
gated_approval = Agent(
    agent_with(HumanInTheLoopMiddleware({"cancel_plan": True})), claims=ClaimGate()
)
terse = Agent(agent_with(), preambles="suppress")
private = redacting()
guarded = agent_with(censor)
holding = Agent(guarded, hold=True)
copilot = agent_with(CopilotKitMiddleware())
legacy = Agent(chat, legacy_interrupts=True)
rebuilding = in_sequence(MessagesState, model=rebuild)
routing = in_sequence(State, route=route, model=answer)
paused_inside = in_sequence(State, inner=in_sequence(State, model=answer, confirm=confirm))
emitting = in_sequence(State, emit=emit)
predicting = tool_loop(predict)
paged = in_sequence(PageState, see=see_page, model=answer)
fanning = fanning_out()
handing = (
    StateGraph(MessagesState)
    .add_node("triage", create_agent(model, [hand_over], name="triage"), destinations=("billing",))
    .add_node("billing", create_agent(model, name="billing"))
    .add_edge(START, "triage")
)
own_loop = Agent(looping(run_own_tools), claims=ClaimGate())
blocking = agent_with(PIIMiddleware("email", strategy="block"))
consulting = in_sequence(MessagesState, consult=consult)
checked = Agent(in_sequence(MessagesState, helper=helper, check=check), hold=["check"])
fanning_inside = in_sequence(Findings, inner=fanning)
claiming = Agent(
    StateGraph(MessagesState)
    .add_node("worker", agent_with())
    .add_conditional_edges(START, split_messages),
    claims=ClaimGate(),
)
plain = in_sequence(Plain, note=append_dict, same=lambda state: state)
reformatting = looping(ToolNode(TOOLS), Reformatted)
retrying = create_agent(Breaking(), middleware=[ModelFallbackMiddleware(model)])
reordering = looping(run_in_changing_order, State)
charging = looping(pay_from_state, State)
looping_inside = in_sequence(MessagesState, inner=looping(run_in_turn).compile())
unseen = in_sequence(MessagesState, work=work_unseen)
compacting = in_sequence(MessagesState, model=answer, compact=keep_first)
falling_back = agent_with(fall_back)
fanning_privately = in_sequence(
    Findings, called=investigate_privately, narrow=fanning_out(output_schema=MessagesState)
)
windowed = in_sequence(Plain, note=append_in_window)
adding = tool_loop(add_call)
