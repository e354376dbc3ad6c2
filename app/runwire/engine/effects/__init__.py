"""`once`: side effects that a repeated step does not make again.

It may use the store's effects table, under the run's lease. It emits no event.
"""
