"""What a worker must remember about a run, its limits, and the run's life cycle.

It commits with the run's events, so another worker can go on from it. It imports no other room.
"""
