"""CopilotKit's runtime: AG-UI's runs, with routes of its own around them.

The client reaches the same operations by paths (`paths`) or through one endpoint (`envelope`).
"""
