"""Everything that knows LangGraph: loading graphs, running them, and translating what they do."""
