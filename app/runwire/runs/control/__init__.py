"""Changing a thread under its lock: requests, commands, decisions, and choosing the next run.

It may use the services and the store, on any node. It never runs a graph.
"""
