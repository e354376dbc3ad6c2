"""Graphs that take a secret back, and graphs that only compact their history."""

from typing import TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware, before_model
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, RemoveMessage
from langgraph.graph import MessagesState
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import interrupt

from runwire import Agent, redact
from tests.support.graphs.agents import answer, in_sequence, model
from tests.support.graphs.model import current_probe

SECRET = "hunter2"


def steps(*nodes):
    return in_sequence(MessagesState, **{f"step{n}": node for n, node in enumerate(nodes)})


def removing(messages):
    return [RemoveMessage(message.id) for message in messages]


async def tell(state):
    """Asked to leak, it says what the question does not hold."""
    question = state["messages"][-1].text.replace("leak", SECRET)
    return {"messages": [await model.ainvoke([HumanMessage(question)])]}


async def tell_in_copy(state):
    return {"messages": [AIMessage((await tell(state))["messages"][0].text)]}


async def tell_in_role(state):
    return {"messages": [ChatMessage((await tell(state))["messages"][0].text, role="assistant")]}


async def tell_in_key(state):
    return {"memory": (await tell(state))["messages"][0].text}


def review(state):
    interrupt("Is it fine?")


async def wait(state):
    await current_probe().hold("wait")


def shorten_earlier_replies(state):
    return {"messages": [AIMessage("short", id=m.id) for m in state["messages"] if m.type == "ai"]}


def go_on(state):
    return {"messages": [AIMessage("More?")]}


def refuse(state):
    found = [message for message in state["messages"] if SECRET in message.text]
    return {"messages": [*removing(found), AIMessage("Sorry.")]} if found else None


def mask(state):
    for message in state["messages"]:
        message.content = message.text.replace(SECRET, "***")


def mask_by_asking(state):
    found = [message for message in state["messages"] if SECRET in message.text]
    return {"messages": [redact(one, one.text.replace(SECRET, "***")) for one in found]}


def mask_when_told(state):
    return mask_by_asking(state) if state["messages"][-1].text == "forget it" else None


def undo_turn(state):
    if SECRET in state["messages"][-1].text:
        return {"messages": [*removing(state["messages"][-2:]), AIMessage("Sorry.")]}
    return None


def undo_turn_silently(state):
    is_leak = SECRET in state["messages"][-1].text
    return {"messages": removing(state["messages"][-2:])} if is_leak else None


def clear(state):
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES)]}


class Remembering(MessagesState):
    memory: str


async def remember(state):
    summary = await model.ainvoke([HumanMessage("SUMMARY")])
    return {"messages": removing(state["messages"]), "memory": summary.text}


def rewrite_question(state):
    return {"messages": [HumanMessage("What is the weather?", id=state["messages"][-1].id)]}


@before_model
def wrap_question(state, runtime):
    question = state["messages"][-1]
    return {"messages": [HumanMessage(f"Be brief: {question.text.strip()}.", id=question.id)]}


class OwnCheck(PIIMiddleware):
    pass


def prompt_in_place(state):
    question = state["messages"][-1]
    question.content = f"Be brief: {question.text.strip()}."


def prompt_anew(state):
    question = state["messages"][-1]
    return {
        "messages": [*removing([question]), HumanMessage(f"Be brief: {question.text.strip()}.")]
    }


async def shorten_and_answer(state):
    state["messages"][-1].content = "short"
    return await answer(state)


def keep_ends(state):
    return {"messages": removing(state["messages"][1:-1])}


async def keep_ends_and_answer(state):
    reply = await model.ainvoke([HumanMessage("last")])
    return {"messages": [*removing(state["messages"][1:-1]), reply]}


def summarise(state):
    return {"messages": [*removing(state["messages"]), HumanMessage("SUMMARY")]}


def block_reply(state, runtime):
    guard = PIIMiddleware("secret", detector=SECRET, strategy="block", apply_to_output=True)
    return guard.after_model(state, runtime)


class Plain(TypedDict):
    messages: list


async def tell_in_dict(state):
    reply = {"role": "assistant", "content": (await tell(state))["messages"][0].text}
    return {"messages": [*state["messages"], reply]}


def refuse_dict(state):
    *earlier, reply = state["messages"]
    return {"messages": [*earlier, ("assistant", "Sorry.")]} if SECRET in reply["content"] else None


def mask_dict(state):
    state["messages"][-1]["content"] = state["messages"][-1]["content"].replace(SECRET, "***")
    return state


refusing_dict = in_sequence(Plain, tell=tell_in_dict, check=refuse_dict)
masking_dict = Agent(in_sequence(Plain, tell=tell_in_dict, check=mask_dict), hold=["check"])
refusing = steps(tell, go_on, refuse)
refusing_inside = steps(refusing)
refusing_role = steps(tell_in_role, refuse)
refusing_after_pause = steps(tell_in_copy, review, refuse)
masking_after_pause = steps(tell_in_copy, review, mask_by_asking)
masking_copy_later = steps(mask_when_told, tell_in_copy)
masking_then_waiting = steps(answer, steps(mask_by_asking, wait))
masking_key = Agent(
    in_sequence(Remembering, tell=tell_in_key, check=lambda _: {"memory": "Sorry."}),
    hold=["check"],
)
shortening_earlier = steps(shorten_earlier_replies, answer)
masking = steps(tell, mask)
masking_held = Agent(masking, hold=["step1"])
masking_question = steps(mask_by_asking, prompt_in_place, answer)
masking_inside = steps(steps(mask_by_asking, answer))
masking_later = steps(mask_when_told, answer)
undoing = steps(tell, undo_turn)
undoing_silently = steps(tell, undo_turn_silently)
checking = create_agent(model, middleware=[wrap_question, OwnCheck("secret", detector=SECRET)])
rewriting = steps(rewrite_question, answer)
clearing = steps(tell, go_on, clear)
remembering = in_sequence(Remembering, tell=tell, remember=remember)
blocking = create_agent(
    model, middleware=[PIIMiddleware("secret", detector=SECRET, strategy="block")]
)
blocking_reply = steps(tell, block_reply)
prompting = steps(prompt_in_place, answer)
prompting_anew = steps(prompt_anew, answer)
shortening = steps(shorten_and_answer, go_on)
keeping_ends = steps(tell, go_on, keep_ends)
trimming_as_it_answers = steps(tell, go_on, keep_ends_and_answer)
summarising = steps(tell, go_on, summarise)
