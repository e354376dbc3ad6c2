"""What the graphs are made of. Each records the answers that it gets, and the money it moves."""

from langchain_core.messages import ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import interrupt
from pydantic import BaseModel

from tests.support.graphs.model import ScriptedModel, current_probe

model = ScriptedModel()


def ask(question, **options):
    answer = interrupt(question, **options)
    plain = answer.model_dump(exclude_unset=True) if isinstance(answer, BaseModel) else answer
    current_probe().record("answer", plain)
    return answer


def pay(to="ann", amount=89):
    current_probe().record("tool", ["wire", {"to": to, "amount": amount}])
    return f"wired {amount} to {to}"


def about(to="ann", amount=89):
    return f"Wire ${amount:,} to {to}?"


def request(to="ann", amount=89, allows=("accept", "edit", "respond", "ignore")):
    """A request in the form of the Agent Inbox."""
    flags = {f"allow_{kind}": kind in allows for kind in ("accept", "edit", "respond", "ignore")}
    action = {"action": "wire", "args": {"to": to, "amount": amount}}
    return {"action_request": action, "config": flags}


def follow(response, arguments):
    """Do what a response of the Agent Inbox says."""
    match response["type"]:
        case "accept":
            return pay(**arguments)
        case "edit":
            return pay(**response["args"]["args"])
        case "response":
            return f"They said: {response['args']}"
    return "ignored"


async def reply(state):
    return {"messages": [await model.ainvoke(state["messages"])]}


def on_go(*nodes):
    """An edge from the start: the message `go` leads to these nodes, and any other to the model."""
    return lambda state: list(nodes) if state["messages"][-1].text == "go" else "model"


def before_reply(**branches):
    """A graph that runs these nodes side by side, and then the model."""
    builder = StateGraph(MessagesState).add_node("model", reply)
    for name, node in branches.items():
        builder.add_node(name, node)
    builder.add_edge(list(branches), "model")
    return builder.add_conditional_edges(START, on_go(*branches))


def in_sequence(schema=MessagesState, **nodes):
    builder = StateGraph(schema).add_sequence(list(nodes.items()))
    return builder.add_edge(START, next(iter(nodes)))


def tool_loop(tools):
    builder = StateGraph(MessagesState).add_node("model", reply).add_node("tools", tools)
    builder.add_edge(START, "model").add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition)


def calls_in(state):
    return state["messages"][-1].tool_calls


def results(calls, texts):
    pairs = zip(calls, texts, strict=True)
    return {"messages": [ToolMessage(text, tool_call_id=call["id"]) for call, text in pairs]}
