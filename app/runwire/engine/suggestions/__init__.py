"""Running one model call of an agent, to hear what the user could say next.

It may use what a graph is given (context, memory, effects). It logs and stores nothing.
"""
