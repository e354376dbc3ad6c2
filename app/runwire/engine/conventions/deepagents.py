"""How `deepagents` tells an async subagent who has started it.

It says so in the run's `configurable`, and again in the metadata of the subagent's thread.
"""

PARENT_ENTRY = "deepagents_parent"
PARENT_THREAD = "parent_thread_id"
THREAD_KEYS = (PARENT_THREAD, "parent_assistant_id", "subagent_name")
