"""Leasing runs and taking each through its life cycle, with the graph in the engine's hands.

It may use control, to end a run and start the next. All that it writes for a run is under
that run's lease. A worker also expires interrupts, which takes only the thread's lock.
"""
