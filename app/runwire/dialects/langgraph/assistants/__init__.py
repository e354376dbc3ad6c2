"""`client.assistants`: agents and saved assistants, and the description of their graphs."""
