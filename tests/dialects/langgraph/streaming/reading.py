"""Reading streams through the real SDK."""

import uuid
from pathlib import Path

from tests.support.probe import Probe

MODES = ["values", "updates", "messages-tuple", "custom"]
NAMES = (
    *("plain", "tools", "whole", "nested", "unsaved", "remembering", "parallel", "twice", "typed"),
    *("growing", "growing_inside", "fanning", "stopping", "cached", "functional", "retrying"),
    *("chat", "masking", "holding", "careful", "hiding", "narrow", "calling", "holding_whole"),
    *("working", "masking_quote", "refusing", "reasking", "secretive", "asking_twice"),
    "configured",
)
TARGETS = [f"{name}={Path(__file__).with_name('graphs.py')}:{name}" for name in NAMES]


def saying(text):
    return {"messages": [{"role": "user", "content": text}]}


class Thread:
    def __init__(self, client, agent, folder):
        self.client, self.agent, self.id = client, agent, str(uuid.uuid4())
        self.probe = Probe(folder, self.id)

    def stream(self, given=None, stream_mode=MODES, **options):
        options |= {"input": given, "stream_mode": stream_mode, "if_not_exists": "create"}
        return self.client.runs.stream(self.id, self.agent, **options)

    def run(self, given=None, **options):
        return list(self.stream(given, **options))

    def join(self, run_id, **options):
        return self.client.runs.join_stream(self.id, run_id, **options)


def until(parts, is_last):
    """Read up to a part, and leave the stream open."""
    read = []
    for part in parts:
        read.append(part)
        if is_last(part):
            return read
    raise AssertionError(f"The stream ended first: {read}")


def says(text):
    return lambda part: part.event == "messages" and text in part.data[0]["content"]


def texts_shown(parts):
    """Give the texts that `useStream` shows after these parts."""
    shown, streamed = {}, {}
    for part in parts:
        if part.event == "values":
            shown = {message["id"]: message["content"] for message in part.data["messages"]}
        elif part.event == "messages" and (message := part.data[0])["type"] == "remove":
            shown.pop(message["id"], None)
            streamed.pop(message["id"], None)
        elif part.event == "messages":
            key = message["id"]
            shown[key] = streamed[key] = streamed.get(key, "") + message["content"]
    return list(shown.values())
