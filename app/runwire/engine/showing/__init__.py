"""Reading a graph's own states with no run, and what of them a client may see."""
