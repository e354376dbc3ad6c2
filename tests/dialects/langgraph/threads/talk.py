"""Short ways to run a thread through the SDK, and to read all that it shows."""

GUARDED = (
    *("refusing", "refusing_inside", "refusing_role", "refusing_dict", "masking", "masking_held"),
    *("masking_dict", "masking_question", "masking_inside", "checking", "blocking_reply"),
)


def say(client, thread_id, agent, text, **more):
    given = {"messages": [{"role": "user", "content": text}]}
    return client.runs.wait(thread_id, agent, input=given, raise_error=False, **more)


def started(client, agent, text="Hi", **fields):
    """Give the id of a new thread that has had one turn."""
    thread_id = client.threads.create(**fields)["thread_id"]
    say(client, thread_id, agent, text)
    return thread_id


def texts(values):
    return [message["content"] for message in values["messages"]]


def whole_history(client, thread_id, checkpoint=None):
    """Give the states of the root graph and of each subgraph."""
    states = client.threads.get_history(thread_id, limit=100, checkpoint=checkpoint)
    inner = [task["checkpoint"] for state in states for task in state["tasks"]]
    return states + [s for one in inner if one for s in whole_history(client, thread_id, one)]


def everything(client, thread_id):
    return [
        client.threads.get(thread_id),
        client.threads.search(ids=[thread_id]),
        client.threads.get_state(thread_id, subgraphs=True),
        whole_history(client, thread_id),
    ]
