"""Runwire's own routes, which are the same whatever dialect a thread was begun in.

They check input and leave the work to `runwire.runs`.
"""
