"""An API node and workers, so that every figure includes the hop between nodes."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from psycopg.conninfo import make_conninfo

from tests.support.chat import Chat
from tests.support.server import Server
from tests.support.sse import Stream

TARGETS = [
    f"{name}={Path(__file__).with_name('graphs.py')}:{name}"
    for name in ("ticker", "asker", "census", "flood")
]


class Token(NamedTuple):
    pid: int
    made_at: float
    shown_at: float


@contextmanager
def serving(
    conninfo: str, folder: Path, workers: int, more_targets: Sequence[str] = (), **settings: float
) -> Iterator[list[Server]]:
    """Give the API node, then the workers. Postgres knows each connection by its node's role."""
    with ExitStack() as stack:
        nodes = [
            Server(
                [*TARGETS, *more_targets],
                make_conninfo(conninfo, application_name=role),
                folder,
                role,
                **settings,
            )
            for role in ["api", *["worker"] * workers]
        ]
        for node in nodes:
            stack.callback(node.close)
            node.forked = False
            node.launch()
        for node in nodes:
            node.wait_ready()
        yield nodes


def start_ticking(chat: Chat, tokens: int, gap_seconds: float) -> Stream:
    """Start a run that goes on until it is stopped, in steps of that many tokens."""
    return chat.post(chat.body(json.dumps({"tokens": tokens, "gap_seconds": gap_seconds})))


def next_token(stream: Stream) -> Token:
    """Wait for text, and give its newest token."""
    pid, made_at = stream.until("TEXT_MESSAGE_CONTENT").event["delta"].split()[-1].split("@")
    return Token(int(pid), float(made_at), time.time())


def read_for(stream: Stream, seconds: float) -> Token:
    until = time.time() + seconds
    while (token := next_token(stream)).shown_at < until:
        pass
    return token
