"""Reading and writing a graph's checkpoints, each piece of a value stored once.

It may use the store and the run's record. It emits no event and knows nothing of a pass.
"""
