"""What Runwire relies on inside LangGraph, LangChain and LangSmith, which an upgrade may change.

That is private names, and also the strings and shapes that they do not promise to keep. Other rooms
call the functions here and spell none of it. This room imports no other.

Each module has a file in `tests/engine/internals` that tests its behaviour on the real packages,
and says what depends on it. `pyproject.toml` holds each of those packages to one minor version.
"""
