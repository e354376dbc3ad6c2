"""Tool calls: how they are shown, which call a tool's run serves, and which have finished.

It may use the context and the rooms below. It runs no tool itself.
"""
