"""Calling the graph, stopping it between steps, and changing it while it stands still.

It ties the rooms below it together, and may use them all. Only the worker uses it.
"""
