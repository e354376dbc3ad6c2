"""Graphs whose messages reach the conversation in unusual ways, or stream and never reach it."""

import operator
from typing import Annotated, TypedDict

from langchain_core.caches import InMemoryCache as ModelCache
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, RemoveMessage
from langchain_core.output_parsers import StrOutputParser
from langgraph.cache.memory import InMemoryCache
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import CachePolicy, Command, RetryPolicy, Send, interrupt
from pydantic import BaseModel

from runwire import Agent
from tests.support.graphs.agents import answer, in_sequence, model
from tests.support.graphs.model import ScriptedModel, current_probe
from tests.support.script import call, gate, script

CHARGED, SORRY = "Your card has been charged.", "Sorry."
RETRY = RetryPolicy(initial_interval=0, jitter=False, retry_on=ValueError)


class Answered(MessagesState):
    answer: str
    found: Annotated[list[str], operator.add]


class Job(TypedDict):
    question: str
    answer: str


def steps(*nodes, schema=Answered):
    return in_sequence(schema, **{f"step{n}": node for n, node in enumerate(nodes)})


def alone(node, cache=None, checkpointer=None, **options):
    builder = StateGraph(Answered).add_node("node", node, **options).add_edge(START, "node")
    return builder.compile(checkpointer, cache=cache)


def in_branch(node, **options):
    builder = StateGraph(Answered).add_node("node", node, **options)
    return builder.add_conditional_edges(START, lambda state: [Send("node", state)]).compile()


def calling(subgraph, returned=slice(None)):
    async def call_it(state):
        return {"messages": (await subgraph.ainvoke(state))["messages"][returned]}

    return call_it


async def say(text):
    return await model.ainvoke([HumanMessage(script(text))])


# Caches.


def by_question(state):
    return state["messages"][-1].text


def cached(node, **options):
    return alone(node, InMemoryCache(), cache_policy=CachePolicy(key_func=by_question), **options)


def forget_earlier_turns(state):
    return {"messages": [RemoveMessage(message.id) for message in state["messages"][:-1]]}


caching_model = ScriptedModel(cache=ModelCache())


async def answer_from_cache(state):
    return {"messages": [await caching_model.ainvoke(by_question(state))]}


cached_node = cached(answer)
cached_subgraph = cached(steps(answer))
cached_inside = steps(cached(answer))
cached_forgetful = steps(cached(answer, checkpointer=False))
cached_model = steps(forget_earlier_turns, answer_from_cache)


# Failed attempts.


async def charge(state):
    return {"messages": [await say(CHARGED)]}


def fail(state):
    raise ValueError


async def charge_and_fail(state):
    await charge(state)
    fail(state)


def fail_once(state):
    current_probe().record("try", None)
    if len(current_probe().values("try")) == 1:
        fail(state)


async def count_tries(state):
    return {"messages": [await say(f"Try {len(current_probe().values('try')) + 1}.")]}


async def count_and_fail_once(state):
    update = await count_tries(state)
    fail_once(state)
    return update


def apologise(state):
    return {"messages": [AIMessage(SORRY)]}


async def apologise_aloud(state):
    return {"messages": [await say(SORRY)]}


async def apologise_slowly(state):
    return {"messages": [await say([SORRY, gate("handler")])]}


async def catch_failure(state):
    try:
        return await steps(charge, fail).ainvoke(state)
    except ValueError:
        return apologise(state)


def beside_slow(node, **options):
    async def slow(state):
        await current_probe().hold("failed")
        await say(["Still here.", gate("slow")])

    builder = StateGraph(Answered).add_node("node", node, **options).add_node(slow)
    return builder.add_edge(START, "node").add_edge(START, "slow").compile()


handled = alone(charge_and_fail, error_handler=apologise)
handled_aloud = alone(charge_and_fail, error_handler=apologise_aloud)
handled_subgraph = alone(steps(charge, fail), error_handler=apologise)
handled_inside = steps(handled_aloud)
handled_branch = in_branch(charge_and_fail, error_handler=apologise)
handled_slowly = alone(charge_and_fail, error_handler=apologise_slowly)
caught = alone(catch_failure)
retried = alone(count_and_fail_once, retry_policy=RETRY)
retried_slowly = alone(count_and_fail_once, retry_policy=RETRY._replace(initial_interval=60))
failed_beside_slow = beside_slow(charge_and_fail)
gave_up_beside_slow = beside_slow(charge_and_fail, retry_policy=RETRY._replace(max_attempts=1))
retried_subgraph = alone(steps(count_and_fail_once), retry_policy=RETRY)
retried_branch = in_branch(count_and_fail_once, retry_policy=RETRY)
retried_call = alone(calling(steps(count_tries, fail_once)), retry_policy=RETRY)
_forgetful = StateGraph(Answered).add_sequence([count_tries, fail_once])
_forgetful = _forgetful.add_edge(START, "count_tries").compile(checkpointer=False)
retried_forgetful = alone(_forgetful, retry_policy=RETRY)
retried_late = alone(steps(count_tries, fail_once), retry_policy=RETRY)


# Structured output.


class Route(BaseModel):
    to: str


class Binding(ScriptedModel):
    def bind_tools(self, tools, **options):
        return self.bind(**options)


async def route(state):
    prompt = script(call("Route", midway="routing", to="SECRET_ROUTE"))
    assert (await Binding().with_structured_output(Route).ainvoke(prompt)).to


async def route_in_json(state):
    in_json = model.bind(response_format={"type": "json_object"})
    await in_json.ainvoke(script(['{"to": "SECRET_ROUTE"', gate("routing"), "}"]))


routed = steps(route, answer)
routed_in_json = steps(route_in_json, answer)
routed_in_branch = steps(in_branch(route), answer)


# Text that a node keeps.


async def keep(state):
    return {"answer": await (model | StrOutputParser()).ainvoke(state["messages"])}


async def keep_with_more(state):
    return {"found": [f"{(await keep(state))['answer']} (checked)"]}


async def keep_as_chat_message(state):
    return {"messages": [ChatMessage((await keep(state))["answer"], role="assistant")]}


async def keep_as_colleague(state):
    return {"messages": [HumanMessage((await keep(state))["answer"], name="researcher")]}


async def keep_in_place(state):
    state["messages"].append(await model.ainvoke(state["messages"]))
    return {"answer": "done"}


def publish(state):
    return {"messages": [AIMessage(state["answer"])]}


def publish_with_more(state):
    return {"messages": [AIMessage(f"{state['answer']} (checked)")]}


async def keep_and_publish(state):
    kept = await keep(state)
    return kept | publish_with_more(kept)


async def keep_for_parent(state):
    return Command(graph=Command.PARENT, update=await keep(state))


async def grade(state):
    await say("no")
    return {"answer": "I cannot know."}


async def drop(state):
    await say("hello")
    return {"answer": state.get("answer", "")}


async def summarise(state):
    return {"answer": (await say("SUMMARY")).text, **forget_earlier_turns(state)}


async def do_job(state):
    return {"answer": (await model.ainvoke(state["question"])).text}


async def think_then_do_job(state):
    await say("Thinking.")
    return await do_job(state)


@task
async def write(question):
    return (await model.ainvoke(question)).text


@entrypoint()
async def kept_by_function(messages: list):
    return await write(messages[-1].text)


kept = steps(keep)
kept_with_more = steps(keep_with_more)
kept_inside = steps(steps(keep))
kept_in_branch = in_branch(keep_with_more)
kept_held = Agent(steps(keep), hold=True)
kept_in_place = steps(keep_in_place)
kept_as_chat_message = steps(keep_as_chat_message)
kept_as_colleague = steps(keep_as_colleague)
published = steps(keep, publish)
published_later = steps(keep, lambda _: interrupt("Send?") and None, publish)
published_by_caller = steps(calling(steps(keep, publish), slice(-1, None)))
kept_for_parent = steps(steps(keep_for_parent))
kept_in_dict = steps(answer, schema=dict)
published_with_more = steps(keep, publish_with_more)
published_at_once = steps(keep_and_publish)
moderated = steps(keep, lambda _: {"answer": SORRY}, publish)
graded = steps(grade)
hidden = Agent(steps(keep), hidden=["answer"])
private = steps(steps(keep), schema=MessagesState)
dropped = steps(lambda _: {"answer": "hello there"}, drop)
summarised = steps(lambda _: {"messages": [AIMessage("")]}, summarise)
job = steps(think_then_do_job, schema=Job)


# Messages in the user's role.


def ask(state):
    return {"messages": [HumanMessage(interrupt("Which city?"))]}


def add_picture(state):
    picture = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}
    return {"messages": [HumanMessage([{"type": "text", "text": "Look."}, picture])]}


class Added(TypedDict):
    messages: Annotated[list, operator.add]


async def sign_off(state):
    await steps(answer).ainvoke(state)
    return {"messages": [ChatMessage("Bye.", role="assistant")]}


async def brief(state):
    return await steps(answer).ainvoke({"messages": [HumanMessage("BRIEF")]})


async def add_exchange(state):
    return {"messages": [HumanMessage("Where?"), AIMessage((await say("Here.")).text)]}


def add_example(state):
    example = [HumanMessage("EXAMPLE"), AIMessage("EXAMPLE")]
    return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *example, *state["messages"]]}


@entrypoint()
async def asking_function(messages: list):
    messages = [*messages, *ask(None)["messages"]]
    return [HumanMessage("PROMPT"), *messages, await model.ainvoke(messages)]


exchanging = steps(add_exchange)
exemplified = steps(add_example, answer)
briefing = steps(brief)
asking = steps(ask, answer)
asking_inside = steps(asking)
asking_called = steps(calling(asking))
asking_privately = steps(calling(asking, slice(-1, None)))
picturing = steps(add_picture, answer)
signing_off = steps(sign_off, schema=Added)
