"""The limit with no checkpointer: what LangGraph's own steps cost. It forgets each turn."""

import sys

import uvloop

from bench.peers.limit import listen
from bench.peers.stock import load

if __name__ == "__main__":
    _, port, *targets = sys.argv[1:]
    uvloop.run(listen(load(targets, saver=None), port))
