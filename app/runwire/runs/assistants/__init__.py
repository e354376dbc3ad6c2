"""Assistants: each agent as one, and those that users save with a context of their own.

It may use the rooms below it. A saved context is held to the same rules as a run's.
"""
