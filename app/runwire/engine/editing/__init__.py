"""Changing a graph that stands still: state edits, steers, edited calls, forks and repair.

It may use checkpoints and translation, and never runs the graph.

Invariant: each change loads first, and then alters the checkpoint and the transcript with no
`await` between. So the two commit together, and with whatever the caller adds next.
"""
