"""What a graph does, as AG-UI events, and keeping the transcript true to what the graph kept.

It may use tools, the claim gate and the rooms below. It emits events, and changes no checkpoint.
"""
