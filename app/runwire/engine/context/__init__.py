"""What a graph is given besides its messages: config, the user, frontend tools and clients' state.

It may read the agent's options and the run's record. It emits and stores nothing.
"""
