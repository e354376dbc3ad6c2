"""Long-term memory: LangGraph's store, with each owner's items kept apart.

It may use the database. It knows nothing of threads, runs or their logs.
"""
