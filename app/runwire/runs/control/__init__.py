"""Changing a thread under its lock: requests, commands, decisions, and choosing the next run.

A request comes in at `admission`, which asks its dialect for an `Intent`. A command comes in at
`commands`, and goes to one of the `handlers`. Both have `submit` act on their intents, and both end
with `schedule`, which activates the run that `next_run` chooses.

It may use the services and the store, on any node. It never runs a graph.
"""
