"""Calling the graph, one pass at a time, and listening to it while it runs.

It ties the rooms below it together, and may use them all. Only the worker uses it.
"""
