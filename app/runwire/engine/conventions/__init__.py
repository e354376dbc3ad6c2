"""What a graph that was written for CopilotKit, ag-ui-langgraph or deepagents says and expects.

Such a graph runs unchanged, whichever client is connected. No other room spells these names. This
one only reads and builds values, and imports no other room.
"""
