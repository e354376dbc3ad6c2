"""User messages that tell the scripted model what to do.

    script(["Let me look.", call("lookup", key="a")], ["It is", gate("mid"), " here."])

Each argument is one reply: the first answers the user, the second follows the tools' results,
and so on. A reply is a part or a list of parts, and a string streams word by word. When the
replies run out the model says `DONE`. To any other message it says `echo(message)`.
"""

import json

PREFIX = "script "
DONE = "Done."
SECRET = "password=hunter2"


def script(*replies):
    return PREFIX + json.dumps([r if isinstance(r, list) else [r] for r in replies])


def echo(text):
    return f"You said: {text}"


def gate(name):
    """Hold the model here until the test opens the gate."""
    return {"gate": name}


def call(tool, midway=None, **arguments):
    """Call a tool. `midway` names a gate halfway through the arguments."""
    return {"tool": tool, "arguments": arguments, "midway": midway}


def chunk(content="", **fields):
    """An `AIMessageChunk` with exactly these fields."""
    return {"chunk": {"content": content, **fields}}


def thought(text, **fields):
    """A piece of reasoning, as Anthropic's package gives it."""
    block = {"type": "thinking", "thinking": text, "index": 0, **fields}
    return chunk([block], response_metadata={"model_provider": "anthropic"})


def fail():
    """Raise an error whose text holds `SECRET`."""
    return {"fail": True}


def pause(seconds):
    """Be slow, for load that should look like a real model's."""
    return {"pause": seconds}


def bulk(size):
    """One token of this many bytes."""
    return {"bulk": size}


def reply_for(text, replies_so_far):
    """The parts of the model's next reply to the user's message `text`."""
    if not text.startswith(PREFIX):
        return [echo(text)]
    replies = json.loads(text.removeprefix(PREFIX))
    return replies[replies_so_far] if replies_so_far < len(replies) else [DONE]
