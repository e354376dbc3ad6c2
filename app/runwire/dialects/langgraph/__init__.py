"""The API of LangGraph's SDK, at `/langgraph`. Each of the SDK's resources has a folder."""
