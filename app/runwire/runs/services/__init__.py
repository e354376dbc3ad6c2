"""What the parts of one node share: the thread's lock, access rules, the hub and the meter.

It may use the engine and the store, and no other room of `runs`.
"""
