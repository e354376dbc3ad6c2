"""What a graph that was written for CopilotKit or ag-ui-langgraph says and expects, by their names.

Such a graph runs unchanged, whichever client is connected. No other room spells these names. This
one only reads and builds values, and imports no other room.
"""
