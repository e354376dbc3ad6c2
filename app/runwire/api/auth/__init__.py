"""Who is calling, and from which origin: tokens, a host's login, origins and sessions.

It runs before any route. Who may touch which thread is decided below, in `runwire.runs`.
"""
