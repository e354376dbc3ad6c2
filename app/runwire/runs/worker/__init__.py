"""Leasing runs and taking each through its life cycle, with the graph in the engine's hands.

It may use control, to end a run and start the next. All that it writes is under a run's lease.
"""
