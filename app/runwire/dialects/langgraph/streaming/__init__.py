"""The SSE frames of LangGraph's dialect: a run's stream, and joining a run's or a thread's."""
