"""From a graph's `interrupt()` to an AG-UI interrupt, and from a decision back to its answer.

`collector` hears the questions, `builder` makes interrupts of them, and `delivery` gives the graph
the answers. It may use translation and the rooms below. What a decision means is in the protocol.
"""
