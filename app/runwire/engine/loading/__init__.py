"""Turning targets and `langgraph.json` into agents.

It may touch `agent` and `safeguards` alone, and imports LangGraph only once `env` is applied.
"""
